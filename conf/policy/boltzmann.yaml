_target_: rlcli.policies.boltzmann.Boltzmann
name: boltzmann
start: = 20 * temperature
schedule: linear

search:
  temperature: {low: = temperature / 30, high: = temperature * 30, scale: log}
