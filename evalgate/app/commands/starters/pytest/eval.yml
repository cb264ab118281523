# yaml-language-server: $schema=eval.schema.json
target:
  pytest: test_sample_evals.py # Or a folder, or a list of pytest's arguments.
  record: true # Unchanged model calls are replayed, and cost nothing.
gate:
  min_pass_rate: 0.75
  max_regression: 0.05
