# The recipe on four stacked frames, with convolutions an eighth of the size of Mnih et al.'s (2015).
limit: 1000000
agent:
  alpha: 0.0007
  gamma: 0.99
  network: cnn
  hidden: [256]
  channels: [16, 32, 32]
  kernels: [4, 4, 3]
  strides: [4, 2]
  padding: false
  frames: 4
  contrast: [4.0]
  replay_size: 200000
  batch_size: 32
  num_envs: 8
  steps_per_update: 8
  learning_starts: = min(10000, limit // 10)
  target_every: = steps_per_update
  target_rate: 0.02
  n_step: 8
  advantage: 0.5
  reward_clip: 1.0
policy:
  epsilon: 0.02
  duration: = max(1, 0.1 * (limit if unit == "step" else episodes or limit // max_steps))
eval:
  steps: = min(max(1, limit // 20), 10000000)
  curve_episodes: 1
