# `floor` is the number of cells that can be walked on.
limit: = min(max(150000, 12 * floor ** 2), 1e10)
agent:
  alpha: 1.0
  gamma: = 1 - 1 / max(1000, 2 * floor)
policy: {temperature: 0.02}
eval: {episodes: 20, curve_episodes: 1}
sweep: {trials: 500, seeds: 5, race_seeds: 160, finalists: 6, runs: 1200, test_seeds: 40}
# The default limit is ample, so a sweep looks far below it.
search:
  limit: {low: = limit / 256, high: = 2 * limit, scale: log}
variants:
  slippery: [maze/slippery, maze/table_slippery]
