# yaml-language-server: $schema=eval.schema.json
cases: cases.jsonl
target:
  python: sample_rag:ask
  record: true # Unchanged model calls are replayed, and a provider's outage is no regression.
  fields: # Paths into what the function returns.
    output: answer
    context: "sources[].{id: path, text: text}"
scorers:
  - {type: retrieval, metric: recall, k: 2}
  - type: includes
  # - {type: faithfulness, judge: anthropic/claude-sonnet-5-5}
gate:
  max_regression: 0.05
  # min_pass_rate: 0.9 # A floor. It also holds for cases that are added as bug reports.
