limit: 1000000
agent: {alpha: 0.1, alpha_decay: 0.9}
