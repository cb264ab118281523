// The view is what the address holds after its #: the filters, and the case that is open.
const viewInAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const addressOf = (view) => `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value))}`;
const link = (view, ...content) => el("a", { href: addressOf(view) }, content);
const caseLinks = (ids) => ids.map((id, index) => [index > 0 && ", ", link({ case: id }, id)]);

function keepInAddress(changes, { replace = false } = {}) {
  const before = viewInAddress(),
    address = addressOf({ ...before, ...changes });
  if (address !== addressOf(before)) history[replace ? "replaceState" : "pushState"](null, "", address);
}
