eval: {episodes: 1000, curve_episodes: 20}
