# @package _global_
# Sutton and Barto, figure 8.2: the more planning, the fewer episodes.
defaults:
  - override /env: maze
  - override /agent: dyna_q

env: {layout: dyna, step_reward: 0.0, max_steps: 100000}
episodes: 50
seeds: 100
agent: {alpha: 0.1, gamma: 0.95, planning_steps: [0, 5, 50]}
policy: {schedule: constant, epsilon: 0.1}
eval: {every: 0, curve_episodes: 0, episodes: 1}
checkpoint: {keep: 1}
