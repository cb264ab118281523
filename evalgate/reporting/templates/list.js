const PAGE = 100;
const STATES = Object.keys(WORDS);
// For each filter but the search, the values under which it shows a case.
const FACETS = {
  status: (item) => [item.status, item.change].filter(Boolean),
  tag: (item) => item.tags ?? [],
  scorer: (item) =>
    item.trials.flatMap(({ scores }) => Object.keys(scores).filter((name) => scores[name] < 1)),
  rule: (item) => item.rules ?? [],
  edit: (item) => item.edits ?? [],
};

const searchable = (text) => text.normalize("NFC").toLowerCase().replace(/\s+/g, " ");
// Structured values are shown as JSON, and are found by what they hold too.
const unescaped = (text) => text.replace(/\\(["\\/])|\\[nrt]/g, (_, plain) => plain ?? " ");
function textsIn(value) {
  if (typeof value === "string") return value.includes("\\") ? [value, unescaped(value)] : [value];
  const call = value?.arguments && `${value.name} ${value.arguments.trim ? value.arguments : JSON.stringify(value.arguments)}`;
  return [...(call ? [call] : []), ...Object.values(value ?? {}).flatMap(textsIn)];
}
// The page's own words for a case are left to the filters.
const saidIn = ({ status, transcript, ...said }) => [said, transcript && [transcript, JSON.stringify(transcript, null, 1)]];
const searchText = (item) =>
  (item.searchText ??= searchable(
    textsIn([
      item.id,
      item.input,
      item.expected,
      item.tags,
      item.cut,
      item.pairwise?.reasons,
      [...(item.old?.trials ?? []), ...item.trials].map(saidIn),
    ]).join("\0"),
  ));

function matching(cases, view, exceptFacet) {
  const query = searchable(view.q ?? "").trim();
  const chosen = Object.keys(FACETS).filter((name) => view[name] && name !== exceptFacet);
  return cases.filter(
    (item) =>
      chosen.every((name) => FACETS[name](item).includes(view[name])) &&
      (!query || searchText(item).includes(query)),
  );
}

// Those behind a failed rule come first, then the worst.
function sorted(cases) {
  const keyOf = (item) => [
    item.isSingledOut ? 0 : 1,
    Math.min(...FACETS.status(item).map((state) => STATES.indexOf(state))),
    (item.score ?? 0) - (item.old?.score ?? 0),
  ];
  return cases
    .map((item) => [keyOf(item), item])
    .sort(([a], [b]) => a[0] - b[0] || a[1] - b[1] || a[2] - b[2])
    .map(([, item]) => item);
}

function showChoices(name, cases, view) {
  const counts = new Map(
    [...cases.flatMap(FACETS[name]), ...(view[name] ? [view[name]] : [])].map((value) => [value, 0]),
  );
  for (const item of matching(cases, view, name)) {
    for (const value of new Set(FACETS[name](item))) counts.set(value, counts.get(value) + 1);
  }
  const values = [...counts.keys()].sort(
    name === "status" ? (a, b) => STATES.indexOf(a) - STATES.indexOf(b) : undefined,
  );
  const title = (value) =>
    `${(name === "status" && WORDS[value]?.[0]) || value} (${number(counts.get(value))})`;
  const select = byId(name);
  select.replaceChildren(el("option", { value: "" }, "All cases"));
  filled(
    select,
    {},
    values.map((value) => el("option", { value }, title(value))),
  );
  select.value = view[name] ?? "";
  select.parentElement.hidden = !values.length;
}

let waiting = [];

function showMore(count = PAGE) {
  const open = viewInAddress().case,
    rows = waiting.splice(0, count).map((item) => caseRow(item, item.id === open));
  byId("cases").append(...rows);
  byId("more").hidden = !waiting.length;
  return rows;
}

function showList(cases) {
  const view = viewInAddress();
  if (byId("search").value !== (view.q ?? "")) byId("search").value = view.q ?? "";
  for (const name of Object.keys(FACETS)) showChoices(name, cases, view);
  waiting = matching(cases, view);
  byId("count").textContent = waiting.length
    ? `${number(waiting.length)} of ${number(cases.length)} cases`
    : "No case matches. Clear the filters to see them all.";
  const unsearched = view.q ? cases.filter((item) => item.isPartlySearched).length : 0;
  if (unsearched) byId("count").append(` (${number(unsearched)} are too long to be searched whole here. Search report.json.)`);
  byId("clear").disabled = !["q", ...Object.keys(FACETS)].some((name) => view[name]);
  const open = cases.find((item) => item.id === view.case),
    count = history.state ?? PAGE;
  if (open && !waiting.slice(0, count).includes(open))
    waiting = [open, ...waiting.filter((item) => item !== open)];
  byId("cases").replaceChildren();
  showMore(count);
}
