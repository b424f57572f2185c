limit: 100000
agent: {alpha_decay: 1.0, gamma: 1.0, loss: squared}
eval: {curve_episodes: 200}
