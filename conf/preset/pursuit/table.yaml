env: {observation: compact}
limit: = 300000 * floor
agent: {alpha: 0.2, alpha_decay: 0.98, gamma: 0.98}
policy: {temperature: 0.02}
eval: {episodes: 2000, curve_episodes: 200}
sweep: {trials: 24, seeds: 1, race_seeds: 2, finalists: 2, test_seeds: 4}
