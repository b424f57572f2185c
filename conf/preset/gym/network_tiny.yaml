# An observation is at most four real numbers.
limit: 50000
agent: {alpha: 0.004, n_step: 16}
