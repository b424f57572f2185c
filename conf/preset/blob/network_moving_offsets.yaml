limit: = 5 * max(50000, 6000 * side ** 2)
agent: {batch_size: 512, steps_per_update: 256, replay_size: 1000000}
