"""One figure, drawn as the user chooses."""
