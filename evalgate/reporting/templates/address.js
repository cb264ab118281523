// The view is what the address holds after its #: the filters, the order, and the case that is open.
const viewInAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const addressOf = (view) => `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value))}`;
const link = (view, ...content) => el("a", { href: addressOf(view) }, content);
const NO_CASE = { case: "", trial: "", then: "", whole: "" };
const caseLinks = (ids, most = 20) => [
  ids.slice(0, most).map((id, index) => [index > 0 && ", ", link({ case: id }, id)]),
  ids.length > most && ` and ${number(ids.length - most)} more`,
];

function keepInAddress(changes, { replace = false } = {}) {
  const before = viewInAddress(),
    address = addressOf({ ...before, ...changes });
  // The state is how many cases the list shows, which a filter begins anew.
  const state = Object.keys(changes).every((name) => name in NO_CASE) ? history.state : null;
  if (address !== addressOf(before)) history[replace ? "replaceState" : "pushState"](state, "", address);
}
