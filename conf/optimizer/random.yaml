_target_: rlcli.search.optimizers.random_search.RandomSearch
name: random
batch: 16
