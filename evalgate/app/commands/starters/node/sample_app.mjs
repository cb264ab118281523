// Point eval.yml at your own function in place of this one.
export async function answer(question) {
  return question.includes("refund") ? "A refund takes 5 days." : "Shipping is free.";
}
