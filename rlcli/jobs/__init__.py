"""What each command does, without its printing."""
