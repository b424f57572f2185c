agent: {alpha: 0.001}
