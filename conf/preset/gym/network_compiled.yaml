limit: 400000
agent: {exploring_starts: 0.5}
