limit: 30000
eval: {curve_episodes: 200}
