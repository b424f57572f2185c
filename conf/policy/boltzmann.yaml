_target_: rlcli.policies.boltzmann.Boltzmann
name: boltzmann
temperature: ${tuned:0.05}
start: = 20 * temperature
schedule: linear
unit: = "episode" if episodes else "step"
duration: ${tuned:'= max(1, limit // 2 if unit == "step" else episodes // 2 or limit // max_steps)'}

search:
  temperature: {low: = temperature / 30, high: = temperature * 30, scale: log}
