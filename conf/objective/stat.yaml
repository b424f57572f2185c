_target_: rlcli.search.objectives.final.Statistic
name: stat
stat: goal_rate
maximise: true
