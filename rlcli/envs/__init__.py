"""The games and their exact solver."""
