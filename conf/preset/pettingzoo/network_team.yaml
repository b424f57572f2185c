# Teammates explore and learn too, which makes far rewards mostly noise. A step has a transition
# for each of them, so there is more to learn from.
agent: {gamma: 0.9, num_envs: 4, steps_per_update: 2}
