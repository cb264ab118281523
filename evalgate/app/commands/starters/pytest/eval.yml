# yaml-language-server: $schema=eval.schema.json
target:
  pytest: test_sample_evals.py # Or a folder, or a list of pytest's arguments.
  record: true # Unchanged model calls are replayed, and cost nothing.
gate:
  max_regression: 0.05
  # min_pass_rate: 0.75 # A floor. It also holds for cases that are added as bug reports.
