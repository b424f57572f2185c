"""How a learner turns Q-values into an action while it trains."""
