# yaml-language-server: $schema=eval.schema.json
cases: cases.yml
target:
  python: sample_chat:reply # Gets the messages so far, at each turn.
  record: true # Unchanged model calls are replayed, and a provider's outage is no regression.
scorers:
  - type: includes # Reads the last reply.
# simulator: anthropic/claude-sonnet-5-5 # Plays the user in cases that have `simulated_user`.
gate:
  max_regression: 0.05
  # min_pass_rate: 0.9 # A floor. It also holds for cases that are added as bug reports.
