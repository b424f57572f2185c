env: {observation: offsets}
limit: = max(100000, 160 * (2 * side - 1) ** 4)
agent: {alpha: 0.5, gamma: 0.95}
policy: {temperature: 1.0}
eval: {episodes: 10000, curve_episodes: 200}
sweep: {trials: 40, seeds: 2, race_seeds: 4, finalists: 2, test_seeds: 6}
variants:
  image: blob/table_image
  moving: blob/table_moving
