limit: = max(100000, 15 * side ** 7)
