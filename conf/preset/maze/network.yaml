limit: = max(150000, 75 * floor ** 1.75)
agent:
  alpha: 0.0005
  alpha_decay: 0.99
  gamma: = 1 - 1 / max(100, floor / 2)
  network: mlp
  memory: = 8 if network == "conv_lstm" else 32
  batch_size: 256
  steps_per_update: 64
  replay_size: = max(100000, 200 * floor)
  target_every: 512
  advantage: 0.98
  advantage_clip: 2.0
  exploring_starts: 0.9
  layer_norm: false
  normalise_inputs: false
  num_envs: 64
  target_rate: 1.0
  n_step: 1
  n_step_cut: false
  loss: huber
  normalise_rewards: false
default_policy: epsilon_greedy
policy: {epsilon: 0.3, temperature: 1.0}
eval: {episodes: 20, curve_episodes: 1}
sweep: {trials: 32, seeds: 2, race_seeds: 16, finalists: 2, test_seeds: 8}
variants:
  slippery: [maze/slippery, maze/network_slippery]
  image: maze/network_image
  view: maze/network_view
