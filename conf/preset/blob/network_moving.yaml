limit: = 5 * max(50000, 2000 * side ** 2)
agent:
  gamma: 0.8
  batch_size: 256
  steps_per_update: 128
  target_every: 10000
  # A moving enemy is a risk, so its cost matters.
  reward_clip: 4.0
  advantage: 0.8
variants:
  not image: blob/network_moving_offsets
