const searchable = (text) => text.normalize("NFC").toLowerCase().replace(/\s+/g, " ");
const queryIn = (view) => searchable(view.q ?? "").trim();
// Structured values are shown as JSON, and are found by what they hold too.
const unescaped = (text) => text.replace(/\\(["\\/])|\\[nrt]/g, (_, plain) => plain ?? " ");
function textsIn(value) {
  if (typeof value === "string") return value.includes("\\") ? [value, unescaped(value)] : [value];
  const call = value?.arguments && `${value.name} ${value.arguments.trim ? value.arguments : JSON.stringify(value.arguments)}`;
  return [...(call ? [call] : []), ...Object.values(value ?? {}).flatMap(textsIn)];
}
const textOf = (...values) => searchable(textsIn(values).join("\0"));
// The page's own words for a trial are left to the filters, and an excerpt of the baseline to the baseline.
const textOfTrial = ({ status, before, transcript, ...said }) => textOf(said, transcript && [transcript, JSON.stringify(transcript, null, 1)]);

function saidIn(item) {
  if (item.said) return item.said;
  const whole = item.cut ? wholeCase(item) : item;
  const [trials, old] = [whole.trials, whole.old?.trials ?? []].map((each) => each.map(textOfTrial));
  // What is too long to be shown at all belongs to no trial.
  const rest = item.cut?.filter((text) => ![...trials, ...old].some((each) => each.includes(searchable(text))));
  return (item.said = { trials, old, own: textOf(item.id, whole.input, whole.expected, item.tags, item.pairwise?.reasons, rest) });
}

// The number of the first trial that has the query, or -1.
const hitAmong = (texts, query) => (query ? texts.findIndex((text) => text.includes(query)) : -1);
const isInThisRun = (item, query) => saidIn(item).own.includes(query) || hitAmong(saidIn(item).trials, query) >= 0;
const isOnlyInTheBaseline = (item, query) => !isInThisRun(item, query) && hitAmong(saidIn(item).old, query) >= 0;

// A hit may span the marks of a difference, so each text is searched whole.
function markHits(root, query) {
  if (!query) return root;
  const pattern = new RegExp(query.replace(/[.*+?^${}()|[\]\\]/g, "\\$&").replaceAll(" ", "\\s+"), "gi");
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT),
    nodes = [];
  while (walker.nextNode()) if (!walker.currentNode.parentElement.closest("h3, .badge, .trials")) nodes.push(walker.currentNode);
  const hits = [...nodes.map((node) => node.data).join("").matchAll(pattern)].slice(0, 500);
  let start = 0;
  for (const node of nodes) {
    const end = start + node.length;
    for (const { index, 0: text } of hits.filter((hit) => hit.index < end && hit.index + hit[0].length > start).reverse()) {
      const range = new Range();
      range.setStart(node, Math.max(0, index - start));
      range.setEnd(node, Math.min(end, index + text.length) - start);
      range.surroundContents(el("mark", {}));
    }
    start = end;
  }
  for (const mark of root.querySelectorAll("details mark")) mark.closest("details").open = true;
  return root;
}
