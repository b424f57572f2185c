defaults:
  - family: table

_target_: rlcli.agents.dyna_q.DynaQ
name: dyna_q
