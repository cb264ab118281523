const sentence = (text) => text.split("`").map((part, index) => (index % 2 ? el("code", {}, part) : part));
const listView = (items, kind) =>
  items?.length &&
  el(
    "ul",
    { class: kind },
    items.map((item) => el("li", {}, sentence(item))),
  );

const STATES_OF_RULES = { noise: "within noise", warned: "warning only", unchecked: "not compared" };
const rulesView = (rules, isBrief) =>
  table(
    ["Rule", "Baseline", "This run", "Limit", "Result"],
    rules.map((rule) => [
      rule.view ? link(rule.view, rule.title) : rule.title,
      ...rule.figures,
      [badge(rule.state, STATES_OF_RULES[rule.state] ?? rule.state), !isBrief && rule.note !== STATES_OF_RULES[rule.state] && rule.note],
    ]),
  );

const causeView = ({ about, diff: lines, ignore, edit, seenBy, isCause }) => [
  el("p", {}, isCause && el("b", {}, "What changed: "), about, " ", link({ edit }, seenBy > 1 ? `The ${number(seenBy)} cases that saw it` : "The case that saw it")),
  block(lines.map((line) => el("div", { class: !isCause ? "" : line[0] === "-" ? "right" : "wrong" }, el(line[0] === "-" ? "del" : "ins", {}, line)))),
  ignore && el("p", {}, "If it is new in each run, put this under target: ", el("code", {}, ignore)),
];

const driftView = ({ drop, limit, since, cases }) => [
  el("p", {}, `The mean score has dropped by ${figure(drop)} since the run of ${since}. `, limit == null ? "There is no limit." : `The limit is ${figure(limit)}.`),
  table(["Case", "Below its reference by"], cases.map(([id, own]) => [link({ case: id }, id), figure(own)])),
];

const confusionsView = (confusions) =>
  el(
    "section",
    { id: "confusions" },
    table(
      ["Expected", "Given", "Baseline", "This run", "Cases"],
      confusions.map(({ labels, counts, cases }) => [...labels, ...counts, caseLinks(cases)]),
    ),
  );

const fieldsView = (fields) =>
  el(
    "section",
    { id: "fields" },
    table(
      ["Field", "Baseline", "This run", "Change"],
      fields.map(([name, before, after, change]) => [
        link({ scorer: name }, name),
        figure(before),
        figure(after),
        el("span", { class: before != null && after < before ? "regressed" : "" }, change),
      ]),
    ),
  );

const classesView = (classes) =>
  table(
    ["Class", "Precision", "Recall", "F1", "Cases"],
    classes.map(([name, precision, recall, f1, support]) => [name, ...[precision, recall, f1].map(figure), number(support)]),
  );

const RULES_IN_SIGHT = 4,
  REASONS_IN_SIGHT = 3;

function verdictView(head) {
  const leading = head.causes?.filter((each) => each.leads) ?? [];
  const lead = el(
    "div",
    {},
    head.partial && el("p", { class: "warned" }, el("strong", {}, head.partial)),
    head.groups?.map(({ title, ids, tone }) => el("p", { class: "group" }, el("strong", { class: tone }, `${title}: `), caseLinks(ids, 4))),
    listView(head.reasons?.slice(0, REASONS_IN_SIGHT), "reasons"),
    leading.length && el("section", { id: "cause" }, leading.map(causeView)),
    head.findings?.map((each) => el("p", {}, sentence(each))),
    head.next && el("p", { id: "next" }, el("strong", {}, "Next: "), sentence(head.next)),
  );
  return [
    el("h1", {}, badge(head.verdict, head.verdict.toUpperCase()), ` ${head.suite}: ${head.headline}`),
    el("p", { class: "quiet" }, head.standing),
    el("div", { class: "lead" }, lead, head.rules?.length && rulesView(head.rules.slice(0, RULES_IN_SIGHT), true)),
  ];
}

// All the rest, of which one panel is open at a time.
function panelsView(head, cases) {
  const edits = head.causes?.filter((each) => !each.leads) ?? [],
    charts = chartsView(head, cases),
    warnings = [...(head.reasons?.slice(REASONS_IN_SIGHT) ?? []), ...(head.warnings ?? [])];
  const panels = [
    head.rules?.length && [`Rules (${number(head.rules.length)})`, rulesView(head.rules)],
    warnings.length && [`Warnings (${number(warnings.length)})`, listView(warnings, "warned")],
    edits.length && [
      `${edits.length < head.causes.length ? "What else changed" : "What changed"} (${number(edits.length)})`,
      el("div", { id: "causes" }, edits.map(causeView), leftOut(head.totals.causes - head.causes.length, "edits", "verdict.json")),
    ],
    head.drift && ["Drift", el("div", { id: "drift" }, driftView(head.drift))],
    head.fields.length && ["Fields", fieldsView(head.fields)],
    head.confusions?.length && [
      head.confusions[0].counts[0] === "–" ? "Confusions" : "Confusions that grew",
      [confusionsView(head.confusions), leftOut(head.totals.confusions - head.confusions.length, "confusions", "report.json")],
    ],
    head.classes.length && ["Each class", classesView(head.classes)],
    charts.length && ["Charts", el("div", { id: "charts" }, charts)],
    head.remarks?.length && ["Trials and noise", el("p", {}, sentence(head.remarks.join(" ")))],
    head.rerun && ["Run locally", block(head.rerun)],
  ].filter(Boolean);
  const bodies = panels.map(([title, body]) => el("div", { class: "panel", hidden: "", "data-title": title.replace(/ \(.*/, "") }, body));
  const tabs = panels.map(([title], index) =>
    button(title, () => {
      keepInAddress({ panel: bodies[index].hidden ? bodies[index].dataset.title : "" }, { replace: true });
      showPanel();
    }),
  );
  return [el("nav", {}, tabs), bodies];
}

function showPanel() {
  document.querySelectorAll(".panel").forEach((panel, index) => {
    panel.hidden = panel.dataset.title !== viewInAddress().panel;
    document.querySelectorAll("#panels > nav > button")[index].setAttribute("aria-expanded", !panel.hidden);
  });
}
