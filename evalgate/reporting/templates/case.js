// In the order of the list: the value in the address, its word, and what that means.
const WORDS = {
  regressed: ["regressed", "It scores lower than in the baseline."],
  lost: ["lost", "The pairwise judge prefers the baseline's output."],
  error: ["error", "The target or a scorer crashed, or the judge gave no verdict."],
  failed: ["failed", "It scores below the threshold, or misses a required check."],
  noise: ["within noise", "Its score moved, but by no more than its own trials vary."],
  flipped: ["flipped", "The pairwise judge changed its verdict with the order of the outputs."],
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

// Two answers that share little start without marks, which would only be noise.
function marksSwitch(view) {
  const length = (selector) => [...view.querySelectorAll(selector)].reduce((sum, node) => sum + node.textContent.length, 0);
  const box = el("input", { type: "checkbox" }),
    apply = () => view.classList.toggle("unmarked", !box.checked);
  box.checked = length("pre") < 80 || length("ins, del") < 0.7 * length("pre");
  box.addEventListener("change", apply);
  apply();
  return el("label", { class: "switch" }, box, "Mark the difference");
}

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
    view.querySelector("ins, del") && marksSwitch(view),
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
    leftOut(trial.leftOut, "messages, calls or documents", "report.json"),
    trial.transcript?.length && transcriptView(trial.transcript),
  );

function trialButtons({ trials, counted }, lead, chosen, choose) {
  if (trials.length < 2) return null;
  const buttons = trials.map((trial, index) => {
    const title = `${lead}${index < counted ? "Trial" : "Retrial"} ${index + 1}: ${trial.status}, ${figure(trial.score)}`;
    const button = el("button", { type: "button", class: trial.status, "aria-pressed": index === chosen }, title);
    button.addEventListener("click", () => {
      for (const each of buttons) each.setAttribute("aria-pressed", each === button);
      choose(index);
    });
    return button;
  });
  return el("div", {}, buttons);
}

function trialsView(item) {
  const address = viewInAddress(),
    linked = address.case === item.id && address.trial - 1,
    view = el("div", {});
  let now = item.trials[linked] ? linked : (item.shown ?? 0),
    then = item.old?.shown;
  function show() {
    // An excerpt around the difference is only of the baseline's first choice.
    const { before, ...trial } = item.trials[now];
    view.replaceChildren(trialView(then === item.old?.shown ? item.trials[now] : trial, item.old?.trials[then], item));
  }
  const own = trialButtons(item, "", now, (index) => {
    keepInAddress({ case: item.id, trial: `${(now = index) + 1}` }, { replace: true });
    show();
  });
  const old = item.old && trialButtons(item.old, "Baseline, ", then, (index) => show((then = index)));
  show();
  return [(own || old) && sides(item.old && (old ?? el("div", {})), own ?? el("div", {})), view];
}

const pairwiseView = ({ result, reasons: [forward, backward] }) => [
  titled("Pairwise, with the baseline's output shown first", el("p", { class: "reason" }, `${PAIRWISE[result]} ${forward}`)),
  backward && titled("With this run's output shown first", el("p", { class: "reason" }, backward)),
];

const caseBody = (item) =>
  el(
    "div",
    {},
    el(
      "p",
      { class: "quiet" },
      item.tags?.map((tag) => [link({ tag }, tag), " "]),
      item.rules && `Behind the rule ${item.rules.join(", ")}. `,
      item.gap && `It leaves a gap: ${item.gap}. `,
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
    el("strong", {}, item.id, item.isQuarantined && el("span", { class: "warned" }, " (in quarantine)")),
    el("span", { class: "quiet" }, item.input.slice(0, 200)),
    el("span", {}, item.old && `${figure(item.old.score)} → `, figure(item.score)),
  );
  const row = el("details", { class: "case" }, summary);
  row.addEventListener("toggle", () => row.append(caseBody(item)), { once: true });
  summary.addEventListener("click", () => {
    if (!row.open) keepInAddress({ case: item.id, trial: "" });
    else if (viewInAddress().case === item.id) keepInAddress({ case: "", trial: "" });
  });
  row.open = isOpen;
  return row;
}
