_target_: rlcli.search.optimizers.qmc.QuantumMonteCarlo
name: qmc
model: true
cycles: 30
batch: 4
scouts: = min(64, max(batch, trials // 5) if model else max(4, trials // 8))
slices: = 64 if model else 8 if trials >= 400 else 4
bits: = 7 if model else min(30, max(5, log(50 * trials, 2) / dimensions))
temperature: 0.05
first_field: 3.0
last_field: 0.1
global_every: 8
