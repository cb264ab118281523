# yaml-language-server: $schema=eval.schema.json
cases: cases.jsonl
target:
  python: sample_app:answer
scorers:
  - type: includes
# If your function calls a model, also set `record: true` under target, and:
# max_repeats: 4
gate:
  min_pass_rate: 0.9
  max_regression: 0.05
