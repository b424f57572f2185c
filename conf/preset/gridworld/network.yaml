limit: 200000
agent: {alpha: 0.002, alpha_decay: 1.0, double: true, reward_scale: 0.1, exploring_starts: 0.5}
policy: {epsilon: 0.3}
eval: {episodes: 20, curve_episodes: 1}
variants:
  slippery: gridworld/slippery
