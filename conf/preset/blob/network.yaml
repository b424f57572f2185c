env: {observation: image}
limit: = max(50000, 2000 * side ** 2)
agent:
  alpha: 0.001
  alpha_decay: 0.98
  gamma: 0.9
  network: mlp
  one_hot: true
  centre: true
  batch_size: 128
  steps_per_update: 32
  loss: squared
  reward_scale: 0.04
  # A still enemy can always be avoided, so its true cost does not matter.
  reward_clip: 1.0
  layer_norm: false
  normalise_inputs: false
  num_envs: 64
  replay_size: 100000
  target_every: 1000
  target_rate: 1.0
  n_step: 1
  n_step_cut: false
  normalise_rewards: false
  advantage: 0.0
  advantage_clip: 1.0
default_policy: epsilon_greedy
policy: {temperature: 0.02}
eval: {episodes: 10000, curve_episodes: 100}
sweep: {trials: 24, seeds: 1, race_seeds: 2, finalists: 2, test_seeds: 4}
variants:
  not image: blob/network_offsets
  moving: blob/network_moving
