# Every algorithm that learns a table takes those of these keys that it has, in every game.
agent:
  alpha: 0.1
  alpha_decay: 0.0
  gamma: 0.99
  initial_q: 0.0
