# @package _global_
# Sutton and Barto, figure 8.5: a shorter way opens, which only Dyna-Q+ finds.
defaults:
  - override /env: changing_maze
  - override /agent: dyna_q

env: {first_layout: gap_left, layout: two_gaps, change_at: 3000, step_reward: 0.0, max_steps: 6000}
limit: 6000
seeds: 100
# The book gives no settings for this figure.
agent: {alpha: 1.0, gamma: 0.95, planning_steps: 50, kappa: [0.001, 0.0]}
policy: {schedule: constant, epsilon: 0.1}
eval: {every: 0, curve_episodes: 0, episodes: 1}
checkpoint: {keep: 1}
