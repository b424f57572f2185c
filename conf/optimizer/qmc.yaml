_target_: rlcli.search.optimizers.qmc.QuantumMonteCarlo
name: qmc
scouts: = max(slices, min(64, trials // 8))
bits: = min(30, max(5, log(50 * trials, 2) / dimensions))
temperature: 0.05
first_field: 3.0
last_field: 0.1
global_every: 8
