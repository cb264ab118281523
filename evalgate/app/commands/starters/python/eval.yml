# yaml-language-server: $schema=eval.schema.json
cases: cases.jsonl
target:
  python: sample_app:answer
  record: true # Unchanged model calls are replayed, and a provider's outage is no regression.
scorers:
  - type: includes
gate:
  max_regression: 0.05
  # min_pass_rate: 0.9 # A floor. It also holds for cases that are added as bug reports.
