eval:
  steps: = min(limit // 20, 10000000)
