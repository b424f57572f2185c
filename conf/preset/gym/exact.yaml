# Evaluation comes from the transition table too, as the table is Gymnasium's own.
eval:
  episodes: = 20 if one_start and not slippery else 20000
  curve_episodes: 200
