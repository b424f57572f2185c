agent:
  one_hot: true
  double: true
  n_step: 1
  reward_scale: = 2 / max(2, min(largest_reward, 20))
  advantage: 0.7
