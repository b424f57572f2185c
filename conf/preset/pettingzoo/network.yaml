env: {id: sisl/pursuit-v6}
limit: 20000
# Adam moves each weight alike, so more inputs move a unit further.
agent: {alpha: "= min(0.005, 0.02 / sqrt(features))"}
policy:
  duration: = max(1, 0.3 * (limit if unit == "step" else episodes or limit // max_steps))
eval:
  episodes: null
  steps: = min(max(2000, limit // 20), 10000000)
  every: = max(1, budget // 10)
  curve_episodes: 1
sweep: {trials: 8, seeds: 1, race_seeds: 1, finalists: 2, test_seeds: 2}
variants:
  finite: outside/finite
  image: outside/image
  team: pettingzoo/network_team
  turns: pettingzoo/network_turns
  one_instance: outside/one_instance
  atari: atari
