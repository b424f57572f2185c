_target_: rlcli.policies.ez_greedy.EzGreedy
name: ez_greedy
start: 1.0
schedule: linear

search:
  epsilon: {low: 0.01, high: 1.0, scale: log}
