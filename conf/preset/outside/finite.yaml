# Nothing generalises from one value to the next, so every state must keep being visited.
agent: {one_hot: true, steps_per_update: 4}
policy: {epsilon: 0.3}
