# Play comes from the environment's own transition table.
limit: = min(400000 * states, 30000000 if slippery else 3000000)
agent: {gamma: 0.995}
policy: {epsilon: 0.3}
