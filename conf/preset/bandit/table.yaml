limit: 100000
agent: {alpha: 0.01, gamma: 1.0}
eval: {curve_episodes: 200}
