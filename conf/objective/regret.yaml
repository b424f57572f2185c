_target_: rlcli.search.objectives.final.Regret
name: regret
price: 0.05
resolution: 0.0001
