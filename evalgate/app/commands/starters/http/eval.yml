# yaml-language-server: $schema=eval.schema.json
cases: cases.jsonl
target:
  http:
    url: http://127.0.0.1:${PORT}/answer
    # headers: {Authorization: "Bearer ${SERVICE_TOKEN}"}
    body: {question: "{{ input }}"}
    output: answer
  serve:
    command: [python3, service.py] # evalgate starts it, and so can compare two commits of it.
  record: true # Unchanged model calls are replayed, and a provider's outage is no regression.
scorers:
  - type: includes
gate:
  max_regression: 0.05
  # min_pass_rate: 0.9 # A floor. It also holds for cases that are added as bug reports.
