"""Runs the change on the old versions of the cases that it edits, removes or scores otherwise."""
