_target_: rlcli.envs.outside.gym.Gym
name: gym
presets: gym
kwargs: {}
bins: null
bin_low: = low
bin_high: = high
channels: auto
max_steps: = time_limit
use_table: null
