_target_: rlcli.search.optimizers.asa.AdaptiveAnnealing
name: asa
batch: 4
scouts: = min(64, max(batch, trials // 10))
init_prob: 0.7
final_prob: 0.001
# Ingber's own default, 0.00001 within 100 proposals, takes steps that only resample the noise.
last_temperature: 0.002
reanneals: 4
reheats: 0
reheat_below: 0.02
