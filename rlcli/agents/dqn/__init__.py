"""Deep Q-learning. `settings` and `collect` load without PyTorch."""
