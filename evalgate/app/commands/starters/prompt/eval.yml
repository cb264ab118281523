# yaml-language-server: $schema=eval.schema.json
cases: cases.jsonl
target:
  model: anthropic/claude-haiku-5-5
  system: You sort support messages. Reply with one word, which is billing, shipping or account.
  prompt: "Message: {{ input }}"
scorers:
  - type: includes
gate:
  max_regression: 0.05
  # min_pass_rate: 0.75 # A floor. It also holds for cases that are added as bug reports.
