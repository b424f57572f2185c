agent: {num_envs: 32, steps_per_update: 32, target_every: 512}
policy:
  epsilon: 0.3
  duration: = max(1, (limit if unit == "step" else episodes or limit // max_steps) // 2)
