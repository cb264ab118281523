const PAGE = 100;
const STATES = ["regressed", "error", "failed", "flickers", "skipped", "edited", "added", "improved", "passed"];
const { head, cases } = JSON.parse(byId("data").textContent);

const cause = ({ about, diff, ignore, fell }) => [
  el("p", {}, about),
  el("pre", {}, diff.map((line) => el(line[0] === "-" ? "del" : "ins", {}, `${line}\n`))),
  ignore && el("p", {}, "If it is new in each run, put this under target: ", el("code", {}, ignore)),
  fell && el("p", { class: "quiet" }, `Fell: ${fell}`),
];

function showVerdict() {
  const sentence = (text) => text.split("`").map((part, index) => (index % 2 ? el("code", {}, part) : part));
  const list = (items, kind) =>
    items?.length && el("ul", { class: kind }, items.map((item) => el("li", {}, sentence(item))));
  const rules = head.rules?.map((rule) =>
    [rule.title, rule.before, rule.after, rule.limit, el("span", { class: rule.state }, rule.note || rule.state)]);
  filled(byId("verdict"), { "data-verdict": head.verdict }, [
    el("h1", {}, `${head.verdict.toUpperCase()} · ${head.suite}: ${head.headline}`),
    el("p", { class: "quiet" }, head.facts.filter(Boolean).join(" · ")),
    list(head.reasons, head.verdict === "fail" ? "broken" : "undecided"),
    rules?.length && table(["Rule", "Baseline", "This run", "Limit", "Result"], rules),
    el("p", {}, sentence((head.remarks ?? []).filter(Boolean).join(" "))),
    list(head.warnings, "warned"),
    head.causes?.length && el("section", { id: "causes" }, el("h2", {}, "What changed"), head.causes.map(cause)),
  ]);
}

const facets = {
  status: (item) => [item.status, item.kind],
  tag: (item) => item.tags ?? [],
  scorer: (item) => item.trials.flatMap(({ scores }) => Object.keys(scores).filter((name) => scores[name] < 1)),
};

function fillChoices(name) {
  const counts = new Map();
  for (const item of cases) {
    for (const value of new Set(facets[name](item))) if (value) counts.set(value, (counts.get(value) ?? 0) + 1);
  }
  const values = name === "status" ? STATES.filter((state) => counts.has(state)) : [...counts.keys()].sort();
  filled(byId(name), {}, [
    el("option", { value: "" }, name === "scorer" ? "Any or none" : "All"),
    values.map((value) => el("option", { value }, `${value} (${counts.get(value).toLocaleString("en")})`)),
  ]);
}

function searchText(item) {
  const said = item.trials.map((trial) =>
    [trial.output, trial.error, Object.values(trial.details ?? {}).map((detail) => detail.reason)]);
  return (item.searchText ??= [item.id, item.input, item.expected, item.old?.output, said].flat(3).join("\n").toLowerCase());
}

let matching = [], shown = 0;

function showMore() {
  const rows = matching.slice(shown, shown + PAGE).map(caseRow);
  byId("cases").append(...rows);
  shown += rows.length;
  byId("more").hidden = shown >= matching.length;
  byId("count").textContent = `${matching.length.toLocaleString("en")} of ${cases.length.toLocaleString("en")} cases`;
  return rows;
}

function applyFilters() {
  const query = byId("search").value.trim().toLowerCase();
  const chosen = Object.keys(facets).map((name) => [facets[name], byId(name).value]).filter(([, value]) => value);
  matching = cases.filter((item) =>
    chosen.every(([valuesOf, value]) => valuesOf(item).includes(value)) && (!query || searchText(item).includes(query)));
  shown = 0;
  byId("cases").replaceChildren();
  showMore();
}

const rank = (item) => Math.min(...facets.status(item).filter(Boolean).map((state) => STATES.indexOf(state)));
const fall = (item) => (item.old?.score ?? 0) - (item.score ?? 0);
for (const item of cases) item.rank = rank(item);
cases.sort((a, b) => a.rank - b.rank || fall(b) - fall(a));

showVerdict();
filled(byId("charts"), {}, [
  distributionChart(cases), slicesChart(head.slices), head.trend.length > 1 && trendChart(head.trend),
]);
Object.keys(facets).forEach(fillChoices);
applyFilters();
byId("filters").addEventListener("input", applyFilters);
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("more").addEventListener("click", () => showMore()[0]?.firstChild.focus());
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== byId("search")) {
    event.preventDefault();
    byId("search").focus();
  }
});
