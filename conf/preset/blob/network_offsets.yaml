limit: = max(50000, 6000 * side ** 2)
agent: {alpha: 0.002, centre: false, batch_size: 256, steps_per_update: 64}
