limit: = min(max(200000, 150 * features * features), 1200000)
agent:
  hidden: [256, 128]
  one_hot: = finite and not binary
  alpha: 0.001
  gamma: 0.95
  n_step: 3
  batch_size: 128
  steps_per_update: 8
  replay_size: = max(1000, min(200000, 1e8 // features))
# A reply that the other side never tries is never learned, so exploration stays high.
policy: {epsilon: 0.2}
eval: {curve_episodes: 100}
