limit: = 4 * max(100000, 160 * (2 * side - 1) ** 4)
agent: {alpha: 0.05, alpha_decay: 0.98}
variants:
  image: blob/table_moving_image
