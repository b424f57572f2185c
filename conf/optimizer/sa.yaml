_target_: rlcli.search.optimizers.sa.SimulatedAnnealing
name: sa
batch: 4
scouts: = min(64, max(batch, trials // 10))
init_prob: 0.7
final_prob: 0.001
first_step: 0.25
last_step: 0.03
