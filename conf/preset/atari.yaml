# The network and most settings are those of Mnih et al. (2015).
limit: 2000000
agent:
  alpha: 0.0001
  alpha_decay: 0.0
  gamma: 0.99
  network: cnn
  hidden: [512]
  channels: [32, 64, 64]
  kernels: [8, 4, 3]
  strides: [4, 2, 1]
  padding: false
  frames: 4
  layer_norm: false
  normalise_inputs: false
  replay_size: 100000
  target_rate: 1.0
  n_step_cut: false
  normalise_rewards: false
  advantage: 0.0
  batch_size: 32
  num_envs: 4
  steps_per_update: 4
  learning_starts: = min(10000, limit // 10)
  target_every: 1000
  double: true
  n_step: 3
  loss: huber
  reward_scale: 1.0
  reward_clip: 1.0
policy: {epsilon: 0.05}
eval:
  steps: = min(limit // 20, 10000000)
  curve_episodes: 1
