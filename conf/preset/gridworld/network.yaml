limit: 100000
eval: {episodes: 20, curve_episodes: 1}
variants:
  slippery: gridworld/slippery
