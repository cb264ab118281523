name: bookings
cases: cases.yml
target:
  serve:
    command: python3 service.py
  http:
    url: http://127.0.0.1:${PORT}/chat
    body: {session: "{{ session }}", text: "{{ message }}"}
    output: delta
scorers:
  - type: includes
gate:
  min_pass_rate: 1
  max_regression: 0.05
