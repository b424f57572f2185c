limit: = min(max(150000, 36 * floor ** 2), 1e10)
agent: {alpha: 0.1, alpha_decay: 0.9}
