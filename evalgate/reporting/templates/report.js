const report = JSON.parse(byId("data").textContent),
  cases = worstFirst([...report.cases, ...report.removed]);

function followAddress() {
  showPanel();
  showList(cases);
  if (Object.keys(viewInAddress()).every((name) => name === "panel")) return;
  const place = document.querySelector(".case[open] button") ?? byId("cases-title");
  place.scrollIntoView({ block: "center" });
  place.focus({ preventScroll: true });
}

filled(byId("verdict"), { "data-verdict": report.head.verdict }, verdictView(report.head));
filled(byId("panels"), {}, panelsView(report.head, report.cases));
byId("cases").classList.toggle("alone", !cases.some((item) => item.old));
filled(byId("words"), {}, [
  el(
    "dl",
    {},
    Object.entries(WORDS).map(([state, [word, meaning]]) => [
      el("dt", {}, badge(state, word)),
      el("dd", {}, meaning),
    ]),
  ),
]);
followAddress();

window.addEventListener("hashchange", followAddress);
byId("filters").addEventListener("input", ({ target }) => {
  // One search is one step of the history, however many keys it takes.
  keepInAddress(
    { [target.name]: target.value, ...NO_CASE, ...(target.name === "q" && { in: "" }) },
    { replace: target.name === "q" && Boolean(viewInAddress().q) },
  );
  showList(cases);
});
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("clear").addEventListener("click", () => {
  history.pushState(null, "", "#");
  showList(cases);
  byId("search").focus();
});
byId("copy").addEventListener("click", async ({ target }) => {
  try {
    await navigator.clipboard.writeText(location.href);
    target.textContent = "Copied";
  } catch {
    target.textContent = "Copy the address bar";
  }
  setTimeout(() => (target.textContent = "Copy link"), 2000);
});
byId("more").addEventListener("click", () => {
  showMore()[0]?.querySelector("button").focus();
  history.replaceState(byId("cases").tBodies.length, "");
});
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== byId("search")) {
    event.preventDefault();
    byId("search").focus();
  }
});
