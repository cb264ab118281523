const report = JSON.parse(byId("data").textContent),
  cases = sorted(report.cases);

function followAddress() {
  showList(cases);
  if (!Object.keys(viewInAddress()).length) return;
  const place = document.querySelector(".case[open] > summary") ?? byId("cases-title");
  place.scrollIntoView();
  place.focus({ preventScroll: true });
}

filled(byId("verdict"), { "data-verdict": report.head.verdict }, verdictView(report.head));
filled(byId("charts"), {}, [chartsView(report.head, cases)]);
filled(byId("words"), {}, [
  el(
    "dl",
    {},
    Object.entries(WORDS).map(([state, [word, meaning]]) => [
      el("dt", { class: state }, word),
      el("dd", {}, meaning),
    ]),
  ),
]);
followAddress();

window.addEventListener("hashchange", followAddress);
byId("filters").addEventListener("input", ({ target }) => {
  // One search is one step of the history, however many keys it takes.
  keepInAddress(
    { [target.name]: target.value, case: "", trial: "" },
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
byId("more").addEventListener("click", () => {
  showMore()[0]?.firstChild.focus();
  history.replaceState(byId("cases").childElementCount, "");
});
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== byId("search")) {
    event.preventDefault();
    byId("search").focus();
  }
});
