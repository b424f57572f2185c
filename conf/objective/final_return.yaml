_target_: rlcli.search.objectives.final.FinalReturn
name: final_return
