limit: = max(150000, 75 * floor ** 1.75) * 1.5
agent: {advantage_clip: 0.3}
