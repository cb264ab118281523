// In the order of the list: the value in the address, its word, and what that means.
const WORDS = {
  regressed: ["regressed", "It scores lower than in the baseline."],
  lost: ["lost", "The pairwise judge prefers the baseline's output."],
  error: ["error", "The target or a scorer crashed, or the judge gave no verdict."],
  failed: ["failed", "It scores below the threshold, or misses a required check."],
  noise: ["within noise", "Its score moved, but by no more than its own trials vary."],
  skipped: ["skipped", "It could not be tried, as in an outage."],
  edited: ["edited", "The case itself was changed, so it is not compared."],
  added: ["added", "The baseline does not have it."],
  improved: ["improved", "It scores higher than in the baseline. It may still fail."],
  won: ["won", "The pairwise judge prefers this run's output."],
  passed: ["passed", "It reaches the threshold."],
};
const PAIRWISE = {
  win: "This run's output won.",
  loss: "The baseline's output won.",
  tie: "It is a tie.",
  flip: "It counts as a tie, since the judge changed its verdict with the order.",
  unjudged: "There is no verdict.",
};

function outputsView(trial, old) {
  const [before, after] = old ? diff(trial.before ?? old.output, trial.output) : [null, trial.output];
  const shown = (title, text, error) =>
    titled(title, text.length > 0 && block(text), error && el("pre", { class: "error", tabindex: 0 }, error));
  if (!(trial.output || trial.error || old?.output || old?.error)) return null;
  const view = sides(
    old && shown("Output in the baseline", before, old.error),
    shown("Output", after, trial.error),
  );
  if (trial.isTheDialogue && !trial.error) return folded("The output as it was given", view);
  return [
    view,
    "before" in trial &&
      el("p", { class: "quiet" }, "Long outputs are cut to where they differ. report.json has them whole."),
  ];
}

const trialView = (trial, old, { parts = [] }) =>
  el(
    "div",
    {},
    outputsView(trial, old),
    scoresView(trial, old, parts),
    partsView(trial, old, parts),
    traceView(trial, old),
    trial.transcript?.length && transcriptView(trial.transcript),
  );

function trialsView(item) {
  const view = el("div", {});
  const buttons = item.trials.map((trial, index) => {
    const title = `${index < item.counted ? "Trial" : "Retrial"} ${index + 1}: ${trial.status}, ${figure(trial.score)}`;
    const button = el("button", { type: "button", class: trial.status }, title);
    button.addEventListener("click", () => choose(index));
    return button;
  });
  function choose(chosen) {
    buttons.forEach((button, index) => button.setAttribute("aria-pressed", index === chosen));
    view.replaceChildren(trialView(item.trials[chosen], item.old, item));
  }
  choose(item.shown ?? 0);
  return [buttons.length > 1 && buttons, view];
}

const pairwiseView = ({ result, reason }) =>
  titled(
    "Pairwise, with the baseline's output shown first",
    el("p", { class: "reason" }, `${PAIRWISE[result]} ${reason}`),
  );

const caseBody = (item) =>
  el(
    "div",
    {},
    el(
      "p",
      { class: "quiet" },
      item.tags?.map((tag) => [link({ tag }, tag), " "]),
      item.rules && `Behind the rule ${item.rules.join(", ")}. `,
      item.isQuarantined && "In quarantine, and in no rule. ",
      item.past && `Its last live trials, oldest first: ${item.past.join(", ")}`,
    ),
    sides(titled("Input", block(item.input)), "expected" in item && titled("Expected", block(item.expected))),
    item.pairwise && pairwiseView(item.pairwise),
    trialsView(item),
  );

function caseRow(item, isOpen) {
  const word = (state) => el("span", { class: state ?? "" }, WORDS[state]?.[0]);
  const summary = el(
    "summary",
    {},
    word(item.status),
    word(item.change),
    el("strong", {}, item.id),
    el("span", { class: "quiet" }, item.input.slice(0, 200)),
    el("span", {}, item.old && `${figure(item.old.score)} → `, figure(item.score)),
  );
  const row = el("details", { class: "case" }, summary);
  row.addEventListener("toggle", () => row.append(caseBody(item)), { once: true });
  summary.addEventListener("click", () => {
    if (!row.open) keepInAddress({ case: item.id });
    else if (viewInAddress().case === item.id) keepInAddress({ case: "" });
  });
  row.open = isOpen;
  return row;
}
