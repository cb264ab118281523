- id: step-by-step
  turns:
    - user: I would like a table
      scorers: [{type: includes, value: how many}]
    - user: For 4
      scorers: [{type: includes, value: which day}]
    - Friday
  expected: 4 on Friday
- id: changes-their-mind
  turns:
    - A table for 2 on Monday
    - Make that Tuesday
  expected: 2 on Tuesday
