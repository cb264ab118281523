- id: refund
  turns:
    - user: I want my money back
      scorers: [{type: includes, value: order number}]
    - It is 4812
  expected: Order 4812 is refunded
- id: remembers-the-order
  turns:
    - I have a question about order 7730
    - Can I get a refund?
  expected: Order 7730 is refunded
