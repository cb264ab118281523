"""Other processes: commands, Python workers and git."""
