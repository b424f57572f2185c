# @package _global_
# Sutton and Barto, figure 2.2: greedy and ε-greedy choice on sample averages.
defaults:
  - override /env: bandit

env: {problem: null}
episodes: 1000
seeds: 2000
agent: {sample_average: true}
policy: {schedule: constant, epsilon: [0.1, 0.01, 0.0]}
eval: {every: 0, curve_episodes: 0, episodes: 1}
checkpoint: {keep: 1}
