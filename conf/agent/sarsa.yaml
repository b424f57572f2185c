defaults:
  - family: table

_target_: rlcli.agents.sarsa.Sarsa
name: sarsa
# Its targets are noisy even where the game is not.
alpha: 0.1
