limit: = min(max(100000, 11000 * features), 1000000)
agent:
  hidden: [256, 128]
  one_hot: = finite and not binary
  alpha: 0.001
  gamma: 0.95
  n_step: 3
  batch_size: 128
  steps_per_update: 4
  replay_size: 200000
# A reply that the other side never tries is never learned, so exploration stays high.
policy: {epsilon: 0.2}
eval: {curve_episodes: 100}
