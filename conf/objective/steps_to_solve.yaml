_target_: rlcli.search.objectives.curves.StepsToSolve
name: steps_to_solve
score: null
target: null
