_target_: rlcli.search.objectives.curves.Area
name: auc
