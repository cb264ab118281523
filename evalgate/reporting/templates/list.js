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

const ALL = { status: "Any status", tag: "Any tag", scorer: "Any scorer", rule: "Any rule", edit: "Any edit" };

function matching(cases, view, exceptFacet) {
  const query = queryIn(view),
    has = view.in === "baseline" ? isOnlyInTheBaseline : isInThisRun;
  const chosen = Object.keys(FACETS).filter((name) => view[name] && name !== exceptFacet);
  return cases.filter((item) => chosen.every((name) => FACETS[name](item).includes(view[name])) && (!query || has(item, query)));
}

// Those behind a failed rule come first, then the worst.
function worstFirst(cases) {
  const keyOf = (item) => [
    item.isSingledOut ? 0 : 1,
    Math.min(...FACETS.status(item).map((state) => STATES.indexOf(state))),
    (item.score ?? 0) - (item.old?.score ?? 0),
  ];
  return cases
    .map((item) => [keyOf(item), item])
    .sort(([a], [b]) => a[0] - b[0] || a[1] - b[1] || a[2] - b[2])
    .map(([, item], rank) => Object.assign(item, { rank }));
}

// `sort` is the name of a column, after a minus for the other way round.
function sorted(cases, sort) {
  const keyOf = (COLUMNS.find(([, name]) => name === sort.replace("-", "")) ?? COLUMNS[0])[3],
    { compare } = new Intl.Collator("en", { numeric: true });
  const order = (a, b) => (typeof a === "string" ? compare(a, b) : a - b) * (sort[0] === "-" ? -1 : 1);
  return cases.sort((a, b) => order(keyOf(a), keyOf(b)));
}

function showHeadings(cases, sort) {
  const headings = COLUMNS.map(([title, name]) => {
    const way = sort === name ? "ascending" : sort === `-${name}` ? "descending" : "none";
    const sortBy = () => {
      keepInAddress({ ...NO_CASE, sort: sort === name ? `-${name}` : name });
      showList(cases);
      document.querySelector(`th[data-column=${name}] button`).focus();
    };
    return el("th", { scope: "col", "data-column": name, "aria-sort": way }, button(title, sortBy));
  });
  byId("headings").replaceChildren(...headings);
}

function showCount(cases, view) {
  const own = (items) => items.filter((item) => item.status !== "removed").length,
    found = waiting.length;
  const isOfBaseline = view.in === "baseline",
    others = queryIn(view) ? matching(cases, { ...view, in: isOfBaseline ? "" : "baseline" }).length : 0;
  const unsearched = view.q ? cases.filter((item) => item.isPartlySearched).length : 0;
  byId("count").replaceChildren();
  filled(byId("count"), {}, [
    found ? `${number(own(waiting))} of ${number(own(cases))} cases` : others ? "No case" : "No case matches. Clear the filters to see them all.",
    found > own(waiting) && `, and ${number(found - own(waiting))} removed`,
    view.q && (isOfBaseline ? " only in the baseline" : others > 0 && " in this run"),
    others > 0 && [" · ", link({ ...view, ...NO_CASE, in: isOfBaseline ? "" : "baseline" }, `${number(others)} ${isOfBaseline ? "in this run" : "only in the baseline"}`)],
    unsearched > 0 && ` (${number(unsearched)} are too long to be searched whole here. Search report.json.)`,
  ]);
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
  select.replaceChildren(el("option", { value: "" }, ALL[name]));
  filled(
    select,
    {},
    values.map((value) => el("option", { value }, title(value))),
  );
  select.value = view[name] ?? "";
  select.hidden = !values.length;
}

let waiting = [];

function showMore(count = PAGE) {
  const open = viewInAddress().case,
    rows = waiting.splice(0, count).map((item) => caseRows(item, item.id === open));
  byId("cases").append(...rows);
  byId("more").hidden = !waiting.length;
  return rows;
}

function showList(cases) {
  const view = viewInAddress();
  if (byId("search").value !== (view.q ?? "")) byId("search").value = view.q ?? "";
  for (const name of Object.keys(FACETS)) showChoices(name, cases, view);
  waiting = sorted(matching(cases, view), view.sort ?? "status");
  showHeadings(cases, view.sort ?? "status");
  showCount(cases, view);
  byId("clear").disabled = !["q", ...Object.keys(FACETS)].some((name) => view[name]);
  const open = cases.find((item) => item.id === view.case),
    count = history.state ?? PAGE;
  if (open && !waiting.slice(0, count).includes(open))
    waiting = [open, ...waiting.filter((item) => item !== open)];
  byId("cases").replaceChildren(byId("cases").tHead);
  showMore(count);
}
