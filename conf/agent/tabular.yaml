_target_: rlcli.agents.tabular.Tabular
name: tabular
alpha: ${tuned:0.1}
alpha_decay: ${tuned:0.0}
gamma: ${tuned:0.99}
initial_q: ${tuned:0.0}

search:
  alpha: {low: 0.01, high: 1.0, scale: log}
  gamma: {low: 0.9, high: 0.9999, scale: logit}
