_target_: rlcli.envs.outside.zoo.Zoo
name: pettingzoo
presets: pettingzoo
kwargs: {}
bins: null
bin_low: = low
bin_high: = high
channels: auto
max_steps: = time_limit
first: learn
others: learn
teams: true
share: true
rho: null
