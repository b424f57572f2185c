limit: = min(max(200000, 220 * features * features), 1500000)
agent:
  # Each pattern on a board needs a unit of its own, and a sparse first layer is cheap.
  hidden: [512, 32]
  dueling: true
  one_hot: = finite and not binary
  alpha: 0.003
  gamma: 0.85
  # A longer return would follow the other side's exploratory moves.
  n_step: 1
  advantage: 0.0
  batch_size: 128
  steps_per_update: 8
  target_every: = steps_per_update
  target_rate: 0.02
  replay_size: = max(1000, min(200000, 1e8 // features))
# A reply that the other side never tries is never learned, so exploration stays high.
policy:
  epsilon: 0.3
  repeats: false
  duration: = max(1, 0.02 * (episodes * (unit == "episode") or limit))
eval: {curve_episodes: 100}
