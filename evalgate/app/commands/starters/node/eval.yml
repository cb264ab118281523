# yaml-language-server: $schema=eval.schema.json
cases: cases.jsonl
target:
  node: sample_app.mjs:answer
  record: true # Unchanged model calls are replayed, and cost nothing.
scorers:
  - type: includes
gate:
  min_pass_rate: 0.75
  max_regression: 0.05
