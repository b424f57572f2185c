agent: {alpha: 0.1, alpha_decay: 1.0}
