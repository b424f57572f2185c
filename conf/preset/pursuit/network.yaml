env: {observation: image}
limit: = 9000 * floor
agent:
  alpha: 0.0005
  alpha_decay: 0.98
  gamma: 0.97
  network: mlp
  one_hot: true
  centre: true
  # Sixty pixels of wall would drown the three that move.
  contrast: [0.1, 8, 8, 8, 1]
  batch_size: 128
  steps_per_update: 64
  target_every: 1000
  loss: huber
  advantage: 0.4
  exploring_starts: 0.5
  layer_norm: false
  normalise_inputs: false
  num_envs: 64
  replay_size: 100000
  target_rate: 1.0
  n_step: 1
  n_step_cut: false
  normalise_rewards: false
  advantage_clip: 1.0
default_policy: epsilon_greedy
policy: {temperature: 0.02}
eval: {episodes: 2000, curve_episodes: 100}
sweep: {trials: 16, seeds: 1, race_seeds: 2, finalists: 2, test_seeds: 4}
variants:
  not image: pursuit/network_compact
  chasing: pursuit/network_chasing
