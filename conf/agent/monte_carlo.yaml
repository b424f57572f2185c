defaults:
  - family: table

_target_: rlcli.agents.monte_carlo.MonteCarlo
name: monte_carlo
# A whole return is far noisier than a one-step target.
alpha: 0.03
