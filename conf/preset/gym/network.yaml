env: {id: CartPole-v1}
limit: 250000
agent:
  alpha: 0.002
  alpha_decay: 1.0
  num_envs: 16
  steps_per_update: 16
  target_every: 1024
  n_step: 8
  loss: squared
  reward_scale: 0.1
policy:
  epsilon: 0.1
  duration: = max(1, (limit if unit == "step" else episodes or limit // max_steps) // 8)
eval:
  episodes: null
  steps: = min(max(20000, limit // 5), 10000000)
  every: = max(1, budget // 10)
  curve_episodes: 2
sweep: {trials: 24, seeds: 1, race_seeds: 2, finalists: 2, test_seeds: 4}
variants:
  finite: [gym/network_small, gym/network_finite]
  compiled: gym/network_compiled
  tiny: [gym/network_small, gym/network_tiny]
  image: gym/network_image
  exact: gym/exact
  atari: [atari, gym/network_atari]
