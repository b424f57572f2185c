agent:
  gamma: 0.9
  loss: squared
  # A fleeing evader is almost never caught by chance, unless it starts in a corner.
  exploring_starts: 0.9
  exploring_steps: 6
policy: {epsilon: 0.2}
