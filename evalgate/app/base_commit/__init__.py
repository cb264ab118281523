"""Runs the suite on the base commit, with its own code and data, and checks that it had them."""
