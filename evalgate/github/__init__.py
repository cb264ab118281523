"""GitHub: its events, artifacts, comments and labels, and the runner's files."""
