limit: = 900 * sqrt(states) * 4
agent:
  alpha: 0.001
  alpha_decay: 0.98
  gamma: 0.97
  network: mlp
  one_hot: true
  contrast: [4.0]
  batch_size: 256
  steps_per_update: 64
  target_every: 2000
  n_step: 3
  layer_norm: false
  normalise_inputs: false
  num_envs: 64
  replay_size: 100000
  target_rate: 1.0
  n_step_cut: false
  loss: huber
  normalise_rewards: false
  advantage: 0.0
  advantage_clip: 1.0
default_policy: epsilon_greedy
policy: {temperature: 0.01}
eval: {episodes: 20, curve_episodes: 10, stats_epsilon: 0.01}
sweep: {trials: 16, seeds: 1, race_seeds: 2, finalists: 2, test_seeds: 4}
variants:
  not self_play: pong/network_one_learner
