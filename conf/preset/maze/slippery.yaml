eval:
  episodes: = min(1000, max(20, 2e8 // max_steps))
  curve_episodes: = min(20, max(1, 1e7 // max_steps))
