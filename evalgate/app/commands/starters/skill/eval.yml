# yaml-language-server: $schema=eval.schema.json
cases: skills/invoice/evals/evals.json
target:
  agent: claude-code # or codex
  model: claude-sonnet-5-5
  skills: [skills/invoice]
  # instructions: AGENTS.md
judge: anthropic/claude-sonnet-5-5
scorers:
  - type: skill_used
    weight: 0
    required: true
  - type: correctness # Grades each case's expectations.
gate:
  max_regression: 0.05
