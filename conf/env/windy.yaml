_target_: rlcli.envs.gridworlds.Windy
name: windy
presets: gridworld
max_steps: 1000
king_moves: false
gusts: false
