limit: = 8000 * floor
agent:
  alpha: 0.003
  gamma: = 1 - 1 / max(20, floor)
  network: lstm
  channels: [8]
  contrast: [3.0]
  batch_size: 32
  num_envs: 32
  target_every: 1000
  n_step: 2
  advantage: 0.5
  exploring_starts: 0.5
  exploring_steps: 30
