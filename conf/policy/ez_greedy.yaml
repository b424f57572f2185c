_target_: rlcli.policies.ez_greedy.EzGreedy
name: ez_greedy
epsilon: ${tuned:0.05}
start: 1.0
schedule: linear
unit: = "episode" if episodes else "step"
duration: ${tuned:'= max(1, limit // 2 if unit == "step" else episodes // 2 or limit // max_steps)'}

search:
  epsilon: {low: 0.01, high: 1.0, scale: log}
