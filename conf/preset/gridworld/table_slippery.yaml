limit: 1000000
agent: {alpha: 0.1}
