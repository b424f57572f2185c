env: {id: sisl/pursuit-v6}
limit: 20000
agent:
  alpha_decay: 0.99
  gamma: 0.95
  network: = "cnn" if image and features > 1000 else "mlp"
  one_hot: = finite
  dueling: true
  num_envs: 4
  steps_per_update: 1
  target_every: 250
  double: true
  n_step: 3
  loss: squared
eval:
  episodes: null
  steps: = min(max(2000, limit // 20), 10000000)
  every: = max(1, budget // 10)
  curve_episodes: 1
sweep: {trials: 8, seeds: 1, race_seeds: 1, finalists: 2, test_seeds: 2}
variants:
  sisl_pursuit: pettingzoo/network_sisl_pursuit
  atari: atari
