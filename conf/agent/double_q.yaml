defaults:
  - family: table

_target_: rlcli.agents.double_q.DoubleQ
name: double_q
