limit: 100000
agent: {alpha_decay: 1.0, alpha: 0.02, gamma: 1.0}
eval: {curve_episodes: 200}
