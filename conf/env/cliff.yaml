_target_: rlcli.envs.gridworlds.Cliff
name: cliff
presets: gridworld
max_steps: 1000
