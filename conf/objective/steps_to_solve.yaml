_target_: rlcli.search.objectives.curves.StepsToSolve
name: steps_to_solve
score: 0.99
target: null
