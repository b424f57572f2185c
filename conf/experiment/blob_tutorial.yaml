# @package _global_
# The DQN of the tutorial that blob comes from. docs/learners.md lists where this departs from it.
defaults:
  - override /env: blob
  - override /agent: dqn

episodes: 20000
agent:
  network: module
  centre: false
  loss: squared
  alpha: 0.001
  alpha_decay: 0.0
  gamma: 0.99
  replay_size: 50000
  learning_starts: 1000
  batch_size: 64
  num_envs: 1
  steps_per_update: 1
  target_every: 300
  reward_scale: 1.0
  reward_clip: null
  advantage: 0.0
policy:
  # ε is multiplied by 0.99975 after each episode.
  schedule: exponential
  epsilon: 0.001
  duration: 27628
eval:
  every: 100
