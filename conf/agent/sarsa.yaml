defaults:
  - family: table

_target_: rlcli.agents.sarsa.Sarsa
name: sarsa
