_target_: rlcli.search.optimizers.optuna_samplers.CMAES
name: cmaes
# The size that Hansen recommends.
batch: = 4 + 3 * log(dimensions) // 1
