# yaml-language-server: $schema=eval.schema.json
cases: cases.yml
target:
  python: sample_extractor:extract
  record: true # Unchanged model calls are replayed, and cost nothing.
scorers:
  - type: json
    fields: # Optional. Every field of `expected` counts.
      total: {tolerance: 0.01, required: true}
      due: {as: date}
gate:
  max_regression: 0.05 # It holds for each field too.
  # min_pass_rate: 0.75 # A floor. It also holds for cases that are added as bug reports.
