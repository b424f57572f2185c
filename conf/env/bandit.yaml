_target_: rlcli.envs.bandits.Bandit
name: bandit
presets: bandit
arms: 10
noise: 1.0
problem: 0
