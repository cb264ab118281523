name: handbook
cases: cases.csv
target:
  python: handbook:ask
  fields:
    output: answer
    context: "sources[].{id: page, text: passage}"
scorers:
  - {type: retrieval, metric: recall, k: 2, required: true}
  - {type: retrieval, metric: mrr}
  - type: includes
gate:
  min_pass_rate: 1
  max_regression: 0.05
