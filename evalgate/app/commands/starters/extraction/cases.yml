- id: furniture
  input: "Invoice A-17: chair, lamp. Total 150.00, due 5 March 2027."
  expected: {number: A-17, items: [lamp, chair], total: 150, due: "2027-03-05"}
- id: repair
  input: "Invoice B-2: repair. Total 1,080.50, due 30 June 2027."
  expected: {number: B-2, items: [repair], total: 1080.5, due: "2027-06-30"}
