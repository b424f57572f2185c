limit: = 500 * states
agent: {alpha: 0.2, alpha_decay: 0.95, gamma: 0.98}
policy: {temperature: 0.01}
eval: {episodes: 50, curve_episodes: 10, stats_epsilon: 0.01}
sweep: {trials: 24, seeds: 1, race_seeds: 2, finalists: 2, test_seeds: 4}
