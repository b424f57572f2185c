# @package _global_
# Sutton and Barto, figure 2.4: upper confidence bounds against ε-greedy.
defaults:
  - override /env: bandit

compare:
  - policy=ucb policy.c=2
  - policy=epsilon_greedy policy.epsilon=0.1 policy.schedule=constant
env: {problem: null}
episodes: 1000
seeds: 2000
agent: {sample_average: true}
eval: {every: 0, curve_episodes: 0, episodes: 1}
checkpoint: {keep: 1}
