# A reply that the other side never tries is never learned, so exploration stays high.
limit: 400000
agent: {alpha: 0.5, alpha_decay: 0.9}
policy: {epsilon: 0.4}
eval: {curve_episodes: 100}
