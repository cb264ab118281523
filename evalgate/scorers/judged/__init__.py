"""Scorers that ask a model: the prompt, the reading of its reply, judges and panels."""
