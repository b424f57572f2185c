limit: = 900 * sqrt(states) * 3
