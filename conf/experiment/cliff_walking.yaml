# @package _global_
# Sutton and Barto, example 6.6: Sarsa learns a safe path, and Q-learning the shortest.
defaults:
  - override /env: cliff

compare: [agent=sarsa, agent=tabular]
env: {max_steps: 100000}
episodes: 500
seeds: 500
agent: {alpha: 0.5, gamma: 1.0}
policy: {schedule: constant, epsilon: 0.1}
eval: {every: 0, curve_episodes: 0, episodes: 1}
checkpoint: {keep: 1}
