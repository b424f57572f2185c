# Every algorithm that learns a network takes those of these keys that it has, in every game.
agent:
  alpha: 0.001
  alpha_decay: 0.0
  gamma: 0.99
  network: auto
  hidden: [64, 64]
  channels: [16, 16]
  kernels: [3]
  strides: [1, 2]
  padding: true
  memory: 32
  sequence: 16
  burn_in: = sequence // 4
  frames: 1
  dueling: false
  layer_norm: false
  one_hot: false
  normalise_inputs: false
  centre: false
  contrast: [1.0]
  batch_size: 128
  num_envs: 64
  steps_per_update: 32
  replay_size: 100000
  learning_starts: = min(1000, limit // 10)
  target_every: 1000
  target_rate: 1.0
  double: false
  n_step: 1
  n_step_cut: false
  priority: 0.0
  importance: 0.4
  gradient_clip: null
  loss: huber
  normalise_rewards: false
  reward_scale: 1.0
  reward_clip: null
  advantage: 0.0
  advantage_clip: 1.0
  exploring_starts: 0.0
  exploring_steps: 10
  cuda_graph: false
