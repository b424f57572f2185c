limit: 200000
agent: {alpha: 0.5, gamma: 1.0}
eval: {episodes: 20, curve_episodes: 1}
variants:
  slippery: [gridworld/slippery, gridworld/table_slippery]
