env: {id: CartPole-v1}
limit: 100000
# Adam moves each weight alike, so more inputs move a unit further.
agent: {alpha: "= min(0.005, 0.02 / sqrt(features))"}
policy:
  duration: = max(1, 0.3 * (limit if unit == "step" else episodes or limit // max_steps))
eval:
  episodes: null
  steps: = min(max(20000, limit // 5), 10000000)
  every: = max(1, budget // 10)
  curve_episodes: 2
sweep: {trials: 24, seeds: 1, race_seeds: 2, finalists: 2, test_seeds: 4}
variants:
  finite: outside/finite
  image: outside/image
  id == "CartPole-v1": gym/cartpole
  one_instance: outside/one_instance
  exact: gym/exact
  atari: atari
