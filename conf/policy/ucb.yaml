_target_: rlcli.policies.ucb.Ucb
name: ucb
c: 2.0

search:
  c: {low: = c / 30, high: = c * 30, scale: log}
