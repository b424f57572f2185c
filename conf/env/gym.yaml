_target_: rlcli.envs.outside.gym.Gym
name: gym
presets: gym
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
use_table: null
