# yaml-language-server: $schema=eval.schema.json
cases: cases.jsonl
target:
  http:
    url: http://127.0.0.1:8000/answer
    # headers: {Authorization: "Bearer ${SERVICE_TOKEN}"}
    body: {question: "{{ input }}"}
    output: answer
scorers:
  - type: includes
max_repeats: 4 # Close calls get more trials, so that noise is not called a regression.
gate:
  min_pass_rate: 0.9
  max_regression: 0.05
