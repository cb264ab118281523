// In the order of the list: the value in the address, its word, and what that means.
const WORDS = {
  regressed: ["regressed", "It scores lower than in the baseline."],
  dropped: ["dropped", "It scores lower than in the baseline, and the run does not fail for it."],
  lost: ["lost", "The pairwise judge prefers the baseline's output."],
  error: ["error", "The target or a scorer crashed, or the judge gave no verdict."],
  failed: ["failed", "It scores below the threshold, or misses a required check."],
  noise: ["within noise", "Its score moved, but by no more than its own trials vary."],
  flipped: ["flipped", "The pairwise judge changed its verdict with the order of the outputs."],
  skipped: ["skipped", "It could not be tried, as in an outage."],
  edited: ["edited", "The case itself was changed, so it is not compared."],
  removed: ["removed", "Only the baseline has it. Its score here is the change's on the old case."],
  added: ["added", "The baseline does not have it."],
  improved: ["improved", "It scores higher than in the baseline. It may still fail."],
  won: ["won", "The pairwise judge prefers this run's output."],
  passed: ["passed", "It reaches the threshold."],
};
const WINNERS = { run: "This run's output won.", baseline: "The baseline's output won.", tie: "It is a tie." };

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

const totalOf = (trial) => Object.values(trial.scores).reduce((sum, score) => sum + score, 0) - Boolean(trial.error);

function outputsView(trial, old, item) {
  if (!(trial.output || trial.error || old?.output || old?.error)) return null;
  const texts = [trial.before ?? old?.output ?? "", trial.output];
  const marked = old && trial.output ? diff(...texts.map(indented)) : [];
  const gain = old ? totalOf(trial) - totalOf(old) || { won: 1, lost: -1 }[item.change] : 0;
  const side = (number, title, error, own) =>
    filled(
      titled(title, texts[number] && textView(texts[number], marked[number]), error && el("pre", { class: "error", tabindex: 0 }, error)),
      { class: own > 0 ? "right" : own < 0 ? "wrong" : "" },
      [],
    );
  const view = sides(old && side(0, "Output in the baseline", old.error, -gain), side(1, "Output", trial.error, gain));
  if (trial.isTheDialogue && !trial.error) return folded("The output as it was given", view);
  return [view, view.querySelector("ins, del") && marksSwitch(view)];
}

const trialView = (trial, old, item, parts = item.parts ?? []) =>
  el(
    "div",
    {},
    outputsView(trial, old, item),
    scoresView(trial, old, parts),
    partsView(trial, old, parts),
    traceView(trial, old),
    leftOut(trial.leftOut, "messages, calls or documents", "report.json"),
    trial.transcript?.length && transcriptView(trial.transcript),
  );

function trialButtons({ trials, counted }, lead, chosen, choose) {
  const title = (trial, index) => `${lead}${index < counted ? "Trial" : "Retrial"} ${index + 1}: ${trial.status}, ${figure(trial.score)}`;
  const buttons = trials.map((trial, index) => button(title(trial, index), () => choose(`${index + 1}`), { class: trial.status, "aria-pressed": index === chosen }));
  return el("div", { class: "trials" }, trials.length > 1 && buttons);
}

// The trial that the address names, or else one that has the search's text, or else the telling one.
function chosenTrial(side, named, texts, query) {
  const usual = side.shown ?? 0;
  if (side.trials[named - 1]) return named - 1;
  return !query || texts[usual].includes(query) || hitAmong(texts, query) < 0 ? usual : hitAmong(texts, query);
}

const pairwiseView = ({ winners, reasons }) =>
  sides(
    ["the baseline's", "this run's"].map((first, order) =>
      titled(`Pairwise, with ${first} output shown first`, el("p", { class: "reason" }, el("strong", {}, WINNERS[winners[order]]), " ", reasons[order])),
    ),
  );

function caseBody(stored, view, change) {
  const query = queryIn(view),
    said = query && saidIn(stored);
  const isHidden = query && stored.cut?.some((text) => searchable(text).includes(query));
  const item = stored.cut && (view.whole || isHidden) ? wholeCase(stored) : stored;
  const now = chosenTrial(item, view.trial, said.trials, query),
    then = item.old && chosenTrial(item.old, view.then, said.old, query);
  // An excerpt around the difference is only of the baseline's first choice.
  const { before, ...alone } = item.trials[now];
  const body = el(
    "td",
    { colspan: COLUMNS.length },
    el(
      "p",
      { class: "quiet" },
      item.tags?.map((tag) => [link({ tag }, tag), " "]),
      item.rules && `It counts against ${item.rules.join(", ")}. `,
      item.gap && `It leaves a gap: ${item.gap}. `,
      item.isQuarantined && "In quarantine, and in no rule. ",
      item.past && `Its latest scores, oldest first: ${item.past.join(", ")}. `,
      item.cut && !item.isWhole && button("Show the cut texts whole", () => change({ whole: "1" })),
      item.isPartlySearched && "Its long texts are cut. report.json has them whole.",
    ),
    sides(titled("Input", textView(item.input)), "expected" in item && titled("Expected", textView(item.expected))),
    item.pairwise && pairwiseView(item.pairwise),
    sides(item.old && trialButtons(item.old, "Baseline, ", then, (then) => change({ then })), trialButtons(item, "", now, (trial) => change({ trial }))),
    trialView(then === item.old?.shown ? item.trials[now] : alone, item.old?.trials[then], item),
  );
  return markHits(el("tr", { class: "body" }, body), query);
}

const changeOf = (item) => (item.old?.score == null || item.score == null ? 0 : item.score - item.old.score);
const stateBadge = (state) => state && badge(state, WORDS[state][0]);
// Each with its heading, its name in the address, its cell, and what it is sorted by.
const COLUMNS = [
  ["Status", "status", (item) => [stateBadge(item.status), stateBadge(item.change)], (item) => item.rank],
  ["Case", "id", (item) => el("button", { type: "button" }, el("strong", {}, item.id), item.isQuarantined && badge("warned", "in quarantine")), (item) => item.id],
  ["Input", "input", (item) => item.input.slice(0, 200), (item) => item.input],
  ["Baseline", "baseline", (item) => figure(item.old?.score), (item) => item.old?.score ?? -1],
  ["Score", "score", (item) => figure(item.score), (item) => item.score ?? -1],
  ["Change", "change", (item, by = changeOf(item)) => by !== 0 && el("span", { class: by < 0 ? "failed" : "passed" }, by < 0 ? "−" : "+", figure(Math.abs(by))), changeOf],
];

function caseRows(item, isOpen) {
  let view = isOpen ? viewInAddress() : { q: viewInAddress().q };
  const row = el("tr", { class: "row" }, COLUMNS.map(([, name, cell]) => el("td", { "data-column": name }, cell(item))));
  const rows = el("tbody", { class: "case" }, markHits(row, queryIn(view)));
  function show(open) {
    rows.toggleAttribute("open", open);
    row.querySelector("button").setAttribute("aria-expanded", open);
    row.nextSibling?.remove();
    if (open) rows.append(caseBody(item, view, change));
  }
  function change(changes) {
    const focused = [...rows.querySelectorAll("button")].indexOf(document.activeElement);
    const { trial = "", then = "", whole = "" } = (view = { ...view, ...changes });
    keepInAddress({ case: item.id, trial, then, whole }, { replace: true });
    show(true);
    rows.querySelectorAll("button")[focused]?.focus();
  }
  row.addEventListener("click", () => {
    const open = !rows.hasAttribute("open");
    view = { q: view.q };
    if (open || viewInAddress().case === item.id) keepInAddress({ ...NO_CASE, case: open ? item.id : "" });
    show(open);
  });
  show(isOpen);
  return rows;
}
