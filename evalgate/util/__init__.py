"""What has nothing to do with evals: JSON values, errors, limits, secrets, clocks and progress."""
