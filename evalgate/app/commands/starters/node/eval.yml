# yaml-language-server: $schema=eval.schema.json
cases: cases.jsonl
target:
  node: sample_app.mjs:answer
  record: true # Unchanged model calls are replayed, and cost nothing.
scorers:
  - type: includes
gate:
  max_regression: 0.05
  # min_pass_rate: 0.75 # A floor. It also holds for cases that are added as bug reports.
