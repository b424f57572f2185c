# Every algorithm that learns a table takes those of these keys that it has, in every game.
agent:
  alpha: 0.1
  alpha_decay: 0.0
  gamma: 0.99
  initial_q: 0.0
  sample_average: false
  tilings: 1
  n_step: 1
  trace_decay: 0.0
  replacing_traces: true
  first_visit: = tilings == 1
  planning_steps: 5
  kappa: 0.0
  threshold: 1.0e-06
