// The view is what the address holds after its #: the filters, and the case that is open.
const viewInAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const addressOf = (view) => `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value))}`;
const link = (view, ...content) => el("a", { href: addressOf(view) }, content);
const MAX_LINKS = 20;
const caseLinks = (ids) => [
  ids.slice(0, MAX_LINKS).map((id, index) => [index > 0 && ", ", link({ case: id }, id)]),
  ids.length > MAX_LINKS && ` and ${number(ids.length - MAX_LINKS)} more`,
];

function keepInAddress(changes, { replace = false } = {}) {
  const before = viewInAddress(),
    address = addressOf({ ...before, ...changes });
  // The state is how many cases the list shows, which a filter begins anew.
  const state = Object.keys(changes).every((name) => ["case", "trial"].includes(name)) ? history.state : null;
  if (address !== addressOf(before)) history[replace ? "replaceState" : "pushState"](state, "", address);
}
