# @package _global_
# Sutton and Barto, figure 6.5: Q-learning goes left, and Double Q-learning does not.
defaults:
  - override /env: maximisation_bias

compare: [agent=tabular, agent=double_q]
episodes: 300
seeds: 2000
agent: {alpha: 0.1, gamma: 1.0}
policy: {schedule: constant, epsilon: 0.1}
eval: {every: 0, curve_episodes: 0, episodes: 1}
checkpoint: {keep: 1}
