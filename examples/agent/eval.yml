# Needs OPENAI_API_KEY the first time. After that, unchanged calls are replayed.
name: order-agent
cases: cases.jsonl
target:
  python: agent:answer
  record: true
  isolation: cleanroom
scorers:
  - type: tool_calls
    ordered: true
    max_calls: 4
  - type: includes
max_repeats: 4
gate:
  max_regression: 0.05
  tags:
    refunds: {max_regression: 0.1}
