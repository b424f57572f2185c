# The option that each group has unless another is chosen.
defaults:
  - env: maze
  - agent: tabular
  - policy: epsilon_greedy
  - optimizer: qmc
  - objective: regret
  - launcher: local
  - experiment: null
  - _self_
