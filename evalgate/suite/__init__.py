"""From eval.yml to a suite that is ready to run."""
