# @package agent
# What every algorithm that learns a table starts from.
search:
  alpha: {low: 0.01, high: 1.0, scale: log}
  gamma: {low: 0.9, high: 0.9999, scale: logit}
