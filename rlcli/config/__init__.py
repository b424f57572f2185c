"""From what a user types to checked, plain objects."""
