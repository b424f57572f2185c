"""Members in, results out."""
