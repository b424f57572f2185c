# Later layers win: this file, the preset of the learner's family, the game's preset for that
# family, and the chosen options. `= 0.5 * limit` is a formula (docs/config.md).
defaults:
  - _self_
  - preset/${agent/family}@_global_
  - optional preset@_global_: ${env}/${agent/family}
  - option_groups

episodes: null
limit: 1000000
seed: 0
seeds: 1
device: auto
workers: null

# Each of these goes to the policies that have such a key.
policy:
  epsilon: 0.05
  repeats: true
  temperature: 0.05
  unit: = "episode" if episodes else "step"
  duration: = max(1, limit // 2 if unit == "step" else episodes // 2 or limit // max_steps)

eval:
  episodes: 1000
  steps: = min(max(10000, limit // 5), 10000000)
  every: = max(1, budget // 20)
  curve_episodes: 20
  stats_epsilon: 0.0
  opponent: null

checkpoint:
  seconds: 10.0
  keep: null
  megabytes: 500.0
  snapshots: 0

sweep:
  # These four spell a budget out. Unless one is given, they only set the size of `runs`.
  trials: 100
  seeds: 3
  race_seeds: 12
  finalists: 4
  runs: = trials * seeds + (finalists + 1) * race_seeds
  seconds: null
  stop_early: false
  test_seeds: 10
  joint: true

# What a sweep searches unless it is told; the agent and the policy add their own keys.
search:
  limit: {low: = limit / 32, high: = 2 * limit, scale: log}
