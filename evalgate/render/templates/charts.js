const WIDTH = 360, FLOOR = 160, BINS = 10;

function chart(title, compared, body) {
  const key = (kind, name) => [el("span", { class: `key ${kind}` }), name];
  const legend = compared && [key("then", "baseline"), key("now", "this run")];
  return el("figure", {}, el("figcaption", {}, title, legend), body);
}

function histogram(scores) {
  const bins = Array(BINS).fill(0);
  for (const score of scores) if (score != null) bins[Math.min(BINS - 1, Math.floor(score * BINS + 1e-9))]++;
  return bins;
}

function distributionChart(cases) {
  const compared = cases.some((each) => each.old);
  const series = [["now", histogram(cases.map((each) => each.score))]];
  if (compared) series.unshift(["then", histogram(cases.map((each) => each.old?.score))]);
  const tallest = Math.max(1, ...series.flatMap(([, bins]) => bins));
  const step = (WIDTH - 20) / BINS, width = (step - 4) / series.length;
  const bars = series.map(([kind, bins], side) => bins.map((count, bin) => {
    const height = (count / tallest) * (FLOOR - 20), x = 12 + bin * step + side * width;
    return count && [
      svg("rect", { class: kind, x, y: FLOOR - height, width, height },
        svg("title", {}, `${count} cases from ${bin / BINS} to ${(bin + 1) / BINS}`)),
      kind === "now" && svg("text", { x: x + width / 2, y: FLOOR - height - 4, "text-anchor": "middle" }, `${count}`),
    ];
  }));
  const ticks = [0, 0.5, 1].map((at) =>
    svg("text", { x: 10 + at * (WIDTH - 20), y: FLOOR + 15, "text-anchor": "middle" }, `${at}`));
  const label = `Cases in each tenth of the score: ${series.at(-1)[1].join(", ")}`;
  return chart("Score distribution", compared,
    svg("svg", { viewBox: `0 0 ${WIDTH} 180`, role: "img", "aria-label": label }, bars, ticks));
}

function slicesChart(slices) {
  function bar(kind, score) {
    const node = el("div", { class: `bar ${kind}` });
    node.style.width = `${score * 100}%`;
    return node;
  }
  const rows = slices.slice(0, 500).map(([kind, name, before, after]) => [
    el("span", { title: name }, el("span", { class: "quiet" }, `${kind} `), name),
    el("div", {}, before != null && bar("then", before), bar("now", after)),
    el("span", { class: before != null && after < before ? "regressed" : "" },
      before != null && `${figure(before)} → `, figure(after)),
  ]);
  const compared = slices.some(([, , before]) => before != null);
  return chart("Mean score by slice", compared, el("div", { class: "slices", tabindex: 0 }, rows));
}

function trendChart(trend) {
  const scores = trend.map(([, score]) => score);
  const low = Math.max(0, Math.min(...scores) - 0.02), high = Math.min(1, Math.max(...scores) + 0.02);
  const points = scores.map((score, index) => [
    45 + (index * (WIDTH - 55)) / (scores.length - 1),
    FLOOR - ((score - low) / (high - low)) * (FLOOR - 15),
  ]);
  const dots = points.map(([cx, cy], index) => svg("circle", { class: "now", cx, cy, r: 4 },
    svg("title", {}, `${trend[index][0]?.slice(0, 7) ?? ""} ${figure(scores[index])}`)));
  const label = `Mean scores, oldest first: ${scores.map(figure).join(", ")}`;
  return chart("Trend of the mean score", false,
    svg("svg", { viewBox: `0 0 ${WIDTH} 180`, role: "img", "aria-label": label },
      svg("text", { x: 0, y: 18 }, figure(high)), svg("text", { x: 0, y: FLOOR + 4 }, figure(low)),
      svg("text", { x: 45, y: FLOOR + 17 }, "oldest"),
      svg("text", { x: WIDTH, y: FLOOR + 17, "text-anchor": "end" }, "this run"),
      svg("polyline", { points: points.join(" ") }), dots));
}
