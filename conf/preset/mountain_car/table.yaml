env: {bins: [32]}
limit: 3000000
agent: {alpha: 0.2, alpha_decay: 1.0, gamma: 1.0}
eval: {episodes: 200}
