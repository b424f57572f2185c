defaults:
  - family: table

_target_: rlcli.agents.monte_carlo.MonteCarlo
name: monte_carlo
