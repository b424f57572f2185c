env: {id: CartPole-v1}
limit: 100000
agent:
  # Convolutions are for large images alone: on small ones, dense layers are several times as fast.
  network: = "cnn" if features > 10000 else "mlp"
  one_hot: = finite
policy:
  duration: = max(1, 0.3 * (limit if unit == "step" else episodes or limit // max_steps))
eval:
  episodes: null
  steps: = min(max(20000, limit // 5), 10000000)
  every: = max(1, budget // 10)
  curve_episodes: 2
sweep: {trials: 24, seeds: 1, race_seeds: 2, finalists: 2, test_seeds: 4}
variants:
  one_instance: one_instance
  exact: gym/exact
  atari: atari
