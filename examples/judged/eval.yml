# Needs ANTHROPIC_API_KEY and OPENAI_API_KEY. The judge is of another family than the target.
name: summaries
cases: cases.yml
target:
  model: anthropic/claude-haiku-5-5
  system: Summarise the support ticket for a colleague, in one sentence.
judge: openai/gpt-6-luna
scorers:
  - type: regex
    name: short
    pattern: '\A[\s\S]{1,300}\Z'
    required: true # No judge is paid for a summary that is too long.
  - type: correctness
    weight: 2
  - type: rubric
    criteria:
      - {name: faithful, description: Says nothing that the ticket does not, weight: 2}
      - {name: actionable, description: A colleague could act on it without reading the ticket}
max_repeats: 4
gate:
  min_mean_score: 0.7
  max_regression: 0.05
