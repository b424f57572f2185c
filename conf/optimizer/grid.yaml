_target_: rlcli.search.optimizers.grid.Grid
name: grid
batch: 16
