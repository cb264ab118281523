"""Live calls to a provider: credentials, pacing and prices."""
