"""The systems under test: one file a kind, with its settings beside its behaviour."""
