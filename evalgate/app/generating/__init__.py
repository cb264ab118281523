"""Has a model draft cases, and keeps those that are seen to catch something."""
