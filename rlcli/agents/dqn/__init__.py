"""Deep Q-learning. `settings` and `architecture` load without PyTorch."""
