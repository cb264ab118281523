"""A file for each convention, with `operation`, and the `SWITCH` that turns its content on."""

from evalgate.suite.traces.conventions import adk, genai, openinference, openllmetry, platforms, vercel

CONVENTIONS = (openinference, vercel, openllmetry, adk, platforms, genai)
