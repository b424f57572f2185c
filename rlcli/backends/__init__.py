"""Functions from observations to Q-values. They know nothing of rewards or targets."""
