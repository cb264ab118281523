"""The one road for every model call: providers, pacing, recording and cost."""
