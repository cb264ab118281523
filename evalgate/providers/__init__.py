"""Live calls to a provider: credentials, pacing, prices and each vendor's dialect."""
