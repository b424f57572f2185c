defaults:
  - family: table

_target_: rlcli.agents.expected_sarsa.ExpectedSarsa
name: expected_sarsa
