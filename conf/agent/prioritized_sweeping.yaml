defaults:
  - family: table

_target_: rlcli.agents.prioritized_sweeping.PrioritizedSweeping
name: prioritized_sweeping
