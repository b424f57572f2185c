_target_: rlcli.search.optimizers.asa.AdaptiveAnnealing
name: asa
model: true
cycles: 20
batch: 4
scouts: = min(64, max(batch, trials // (5 if model else 10)))
# Colder than sa, because Ingber's long steps already leave a valley.
init_prob: 0.1
final_prob: 1.0e-12
last_temperature: 0.0002
reanneals: 4
reheats: 0
reheat_below: 0.02
