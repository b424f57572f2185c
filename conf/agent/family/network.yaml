# @package agent
# What every algorithm that learns a network starts from.
search:
  alpha: {low: = alpha / 10, high: = alpha * 10, scale: log}
  gamma: {low: 0.8, high: 0.9999, scale: logit}
