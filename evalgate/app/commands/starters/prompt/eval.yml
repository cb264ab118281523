# yaml-language-server: $schema=eval.schema.json
cases: cases.jsonl
target:
  model: anthropic/claude-haiku-5-5
  system: You sort support messages. Reply with one word, which is billing, shipping or account.
  prompt: "Message: {{ input }}"
scorers:
  - type: includes
gate:
  min_pass_rate: 0.75
  max_regression: 0.05
