_target_: rlcli.search.optimizers.sa.SimulatedAnnealing
name: sa
model: true
cycles: 20
batch: 4
scouts: = min(64, max(batch, trials // (5 if model else 10)))
init_prob: 0.7
final_prob: 0.001
first_step: 0.25
# Shorter steps do better on smooth functions, and worse on the noise of real trials.
last_step: 0.04
