"""Looks at a repository, without running any of it, and proposes a suite and a workflow."""
