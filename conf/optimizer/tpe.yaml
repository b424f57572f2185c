_target_: rlcli.search.optimizers.optuna_samplers.TPE
name: tpe
batch: 4
