env: {id: classic/rps-v2}
limit: 50000
eval:
  episodes: null
  steps: = min(max(2000, limit // 10), 10000000)
  curve_episodes: 5
sweep: {trials: 12, seeds: 1, race_seeds: 1, finalists: 2, test_seeds: 2}
variants:
  turns: pettingzoo/table_turns
