"""The one road to the user's code, whether it is a target, a scorer, a judge or `setup`."""
