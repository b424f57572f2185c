# Two notations appear in these files, and may in yours:
#   = 0.5 * limit      a formula, for a number that scales with the game (docs/config.md)
#   ${tuned:0.1}       the game's value from its `tuned` section, or else 0.1
defaults:
  - _self_
  - env: maze
  - agent: tabular
  - policy: epsilon_greedy
  - optimizer: qmc
  - objective: regret
  - launcher: local
  - experiment: null

episodes: null
limit: ${tuned:1000000}
seed: 0
seeds: 1
device: auto
workers: null

eval:
  episodes: ${tuned:1000}
  steps: ${tuned:'= min(max(10000, limit // 5), 10000000)'}
  every: ${tuned:'= max(1, budget // 20)'}
  curve_episodes: ${tuned:20}
  stats_epsilon: ${tuned:0.0}
  opponent: null

checkpoint:
  seconds: 10.0
  keep: null
  megabytes: 500.0

sweep:
  trials: ${tuned:100}
  seconds: null
  stop_early: false
  seeds: ${tuned:3}
  race_seeds: ${tuned:12}
  finalists: ${tuned:4}
  test_seeds: ${tuned:10}

# What a sweep searches unless it is told; the agent and the policy add their own keys.
search:
  limit: {low: = limit / 32, high: = 2 * limit, scale: log}
