# @package _global_
# Sutton and Barto, figure 6.3: the first 100 episodes on the cliff, against α.
defaults:
  - override /env: cliff

compare: [agent=expected_sarsa, agent=tabular, agent=sarsa]
env: {max_steps: 100000}
episodes: 100
seeds: 200
agent:
  alpha: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0]
  gamma: 1.0
policy: {schedule: constant, epsilon: 0.1}
eval: {every: 0, curve_episodes: 0, episodes: 1}
checkpoint: {keep: 1}
