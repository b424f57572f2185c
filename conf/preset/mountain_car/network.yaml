env: {bins: null}
limit: 200000
agent: {alpha_decay: 1.0, normalise_inputs: true, n_step: 8, reward_scale: 0.1, exploring_starts: 0.5}
eval: {episodes: 200}
