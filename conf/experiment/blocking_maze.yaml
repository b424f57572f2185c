# @package _global_
# Sutton and Barto, figure 8.4: the short way closes, and a longer one opens.
defaults:
  - override /env: changing_maze
  - override /agent: dyna_q

env: {first_layout: gap_right, layout: gap_left, change_at: 1000, step_reward: 0.0, max_steps: 3000}
limit: 3000
seeds: 200
# The book gives no settings for this figure.
agent: {alpha: 1.0, gamma: 0.95, planning_steps: 10, kappa: [0.0001, 0.0]}
policy: {schedule: constant, epsilon: 0.1}
eval: {every: 0, curve_episodes: 0, episodes: 1}
checkpoint: {keep: 1}
