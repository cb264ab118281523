"""Baseline, run, gate and render, joined once for the command line, the action and the library."""
