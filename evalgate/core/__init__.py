"""Plain data, from a case to a verdict."""
