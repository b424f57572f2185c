# One recipe for every algorithm that learns a network, in every game that has no preset of its own.
# Each algorithm takes those of these keys that it has.
default_policy: ez_greedy
agent:
  alpha: 0.005
  alpha_decay: 1.0
  gamma: 0.995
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
  layer_norm: true
  one_hot: false
  normalise_inputs: true
  centre: false
  anchor: null
  contrast: [1.0]
  batch_size: 64
  num_envs: 16
  steps_per_update: 4
  gradient_steps: 1
  replay_size: 1000000
  learning_starts: = min(1000, limit // 10)
  target_every: = steps_per_update
  target_rate: 0.04
  double: false
  n_step: 8
  n_step_cut: true
  trace_decay: 1.0
  priority: 0.0
  importance: 0.4
  gradient_clip: null
  loss: squared
  normalise_rewards: true
  reward_scale: 1.0
  reward_clip: null
  advantage: 0.8
  advantage_clip: 100.0
  exploring_starts: 0.0
  exploring_steps: 10
  cuda_graph: false
# A network's runs are slow enough to be worth stopping.
sweep: {stop_early: = runs != None}
