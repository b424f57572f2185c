# Nothing generalises from one value to the next, so every state must keep being visited.
agent: {one_hot: true}
policy: {epsilon: 0.3}
