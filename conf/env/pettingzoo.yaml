_target_: rlcli.envs.outside.zoo.Zoo
name: pettingzoo
presets: pettingzoo
kwargs: {}
wrappers: null
masks: true
bins: null
bin_low: = low
bin_high: = high
channels: auto
flatten: false
max_steps: = time_limit
processes: = slow or one_instance
stats: null
baseline: null
first: learn
others: learn
teams: true
share: true
rho: null
