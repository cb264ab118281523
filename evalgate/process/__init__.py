"""Other processes: the user's code, the workers that call it, and git."""
