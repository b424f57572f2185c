_target_: rlcli.search.objectives.final.StepsPerQ
name: steps_per_q
