# @package _global_
# Sutton and Barto, figure 2.3: optimism makes a greedy policy explore.
defaults:
  - override /env: bandit

compare:
  - agent.initial_q=5 policy.epsilon=0
  - agent.initial_q=0 policy.epsilon=0.1
env: {problem: null}
episodes: 1000
seeds: 2000
agent: {alpha: 0.1}
policy: {schedule: constant}
eval: {every: 0, curve_episodes: 0, episodes: 1}
checkpoint: {keep: 1}
