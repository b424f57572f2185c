env: {id: FrozenLake-v1}
limit: 300000
agent: {alpha: 1.0}
eval: {episodes: null, curve_episodes: 5}
sweep: {trials: 24, seeds: 1, race_seeds: 2, finalists: 2, test_seeds: 4}
variants:
  slippery: gym/table_slippery
  compiled: gym/table_compiled
  exact: gym/exact
