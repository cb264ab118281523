const sentence = (text) => text.split("`").map((part, index) => (index % 2 ? el("code", {}, part) : part));
const listView = (items, kind) =>
  items?.length &&
  el(
    "ul",
    { class: kind },
    items.map((item) => el("li", {}, sentence(item))),
  );

const rulesView = (rules) =>
  table(
    ["Rule", "Baseline", "This run", "Limit", "Result"],
    rules.map((rule) => [
      rule.view ? link(rule.view, rule.title) : rule.title,
      ...rule.figures,
      el(
        "span",
        { class: rule.state },
        ["passed", "failed"].includes(rule.state) && [rule.state, rule.note && ": "],
        rule.note,
      ),
    ]),
  );

const causeView = ({ about, diff: lines, ignore, dropped, edit, seenBy }) => [
  el("p", {}, el("span", { class: "quiet" }, `Edit ${edit}: `), about),
  block(lines.map((line) => el(line[0] === "-" ? "del" : "ins", {}, `${line}\n`))),
  ignore && el("p", {}, "If it is new in each run, put this under target: ", el("code", {}, ignore)),
  el(
    "p",
    { class: "quiet" },
    link({ edit }, seenBy > 1 ? `The ${number(seenBy)} cases that saw it` : "The case that saw it"),
    dropped.length && [". Dropped: ", caseLinks(dropped)],
  ),
];

const confusionsView = (confusions) =>
  el(
    "section",
    { id: "confusions" },
    el("h2", {}, confusions[0].counts[0] === "–" ? "Confusions" : "Confusions that grew"),
    table(
      ["Expected", "Given", "Baseline", "This run", "Cases"],
      confusions.map(({ labels, counts, cases }) => [...labels, ...counts, caseLinks(cases)]),
    ),
  );

const fieldsView = (fields) =>
  el(
    "section",
    { id: "fields" },
    el("h2", {}, "Fields"),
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
  folded(
    "Each class",
    table(
      ["Class", "Precision", "Recall", "F1", "Cases"],
      classes.map(([name, precision, recall, f1, support]) => [
        name,
        ...[precision, recall, f1].map(figure),
        number(support),
      ]),
    ),
  );

const verdictView = (head) => [
  el("h1", {}, `${head.verdict.toUpperCase()} · ${head.suite}: ${head.headline}`),
  head.partial && el("p", { class: "warned" }, el("strong", {}, head.partial)),
  el("p", { class: "quiet" }, head.facts.join(" · ")),
  listView(head.reasons, head.verdict === "fail" ? "failed" : "undecided"),
  head.rules?.length && rulesView(head.rules),
  el("p", {}, sentence((head.remarks ?? []).filter(Boolean).join(" "))),
  listView(head.warnings, "warned"),
  head.causes?.length &&
    el("section", { id: "causes" }, el("h2", {}, "What changed"), head.causes.map(causeView)),
  leftOut(head.totals?.causes - head.causes?.length, "edits", "verdict.json"),
  head.fields.length && fieldsView(head.fields),
  head.confusions?.length && confusionsView(head.confusions),
  leftOut(head.totals?.confusions - head.confusions?.length, "confusions", "report.json"),
  head.classes.length && classesView(head.classes),
  head.next && el("p", { id: "next" }, el("strong", {}, "Next: "), sentence(head.next)),
];
