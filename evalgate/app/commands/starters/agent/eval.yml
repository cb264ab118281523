# yaml-language-server: $schema=eval.schema.json
cases: cases.jsonl
target:
  python: sample_agent:answer
  record: true # Unchanged model calls are replayed, and cost nothing.
  isolation: cleanroom
scorers:
  - type: tool_calls
    max_calls: 3
    required: true
  - type: includes
gate:
  min_pass_rate: 0.75
  max_regression: 0.05
