agent:
  alpha: 0.002
  gamma: 0.6
  n_step: 1
  contrast: [2.0]
  # Each agent's small reward for touching an evader is drowned by the team's catches, unless the
  # loss is steep for the first and linear for the second.
  loss: huber
  reward_scale: 30.0
