name: support-bot
cases: cases.csv
target:
  python: bot:answer
scorers:
  - type: includes
gate:
  min_pass_rate: 0.9
  max_regression: 0.05
