# @package _global_
# Sutton and Barto, example 6.5: Sarsa in the wind.
defaults:
  - override /env: windy
  - override /agent: sarsa

env: {max_steps: 8000}
limit: 8000
seeds: 200
agent: {alpha: 0.5, gamma: 1.0}
policy: {schedule: constant, epsilon: 0.1}
eval: {every: 0, curve_episodes: 0, episodes: 1}
checkpoint: {keep: 1}
