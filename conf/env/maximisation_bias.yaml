_target_: rlcli.envs.bandits.MaximisationBias
name: maximisation_bias
presets: bandit
arms: 10
noise: 1.0
mean: -0.1
