- id: double-charge
  input: >-
    I ordered a desk lamp on Monday and my card shows two payments of 39 euros.
    I only want one lamp. Please send the second payment back.
  rubric: Names the double charge, and the wish for one refund of 39 euros.
- id: wrong-size
  input: >-
    The boots are lovely, but I ordered a 42 and the box holds a 40. I leave for a hike on the 14th.
  rubric: Names the wrong size, and the deadline of the 14th.
- id: no-request
  input: Just wanted to say that the courier carried the shelf up four floors. Great service!
  rubric: Says that this is praise, and invents no request.
- id: two-problems
  input: >-
    The reset email never arrives, and meanwhile my subscription renewed although I meant to cancel it.
  rubric: Names both the missing reset email and the unwanted renewal.
