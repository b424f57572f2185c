# @package _global_
# Sutton and Barto, figure 10.2: Sarsa on 8 tilings, which explores because its values start high.
defaults:
  - override /env: mountain_car
  - override /agent: sarsa
  - override /policy: greedy

env: {bins: [8], max_steps: 10000}
episodes: 500
seeds: 100
agent: {tilings: 8, alpha: [0.1, 0.2, 0.5], alpha_decay: 0.0, gamma: 1.0}
eval: {every: 0, curve_episodes: 0, episodes: 1}
checkpoint: {keep: 1}
