const WIDTH = 360,
  FLOOR = 160,
  BINS = 10,
  LABEL_WIDTH = 40,
  LINE_HEIGHT = 14,
  MAX_SLICES = 500;

function chart(title, compared, body) {
  const key = (kind, name) => el("span", { class: "legend" }, el("span", { class: `key ${kind}` }), name);
  const legend = compared && [key("then", "baseline"), key("now", "this run")];
  return el("figure", {}, el("figcaption", {}, title, legend), body);
}

function histogram(scores) {
  const bins = Array(BINS).fill(0);
  for (const score of scores) if (score != null) bins[Math.min(BINS - 1, Math.floor(score * BINS + 1e-9))]++;
  return bins;
}

const label = (x, y, text, anchor = "middle") => svg("text", { x, y, "text-anchor": anchor }, text);
const short = (count) =>
  count.toLocaleString("en", { notation: count < 10000 ? "standard" : "compact", useGrouping: false });

function distributionChart(cases, threshold) {
  const compared = cases.some((each) => each.old);
  const series = [["now", histogram(cases.map((each) => each.score))]];
  if (compared) series.unshift(["then", histogram(cases.map((each) => each.old?.score))]);
  const tallest = Math.max(1, ...series.flatMap(([, bins]) => bins)),
    now = series.at(-1)[1];
  const xOf = (score) => 10 + score * (WIDTH - 20),
    yOf = (count) => FLOOR - (count / tallest) * (FLOOR - 50);
  const width = ((WIDTH - 20) / BINS - 4) / series.length;
  const bars = series.map(([kind, bins], side) =>
    bins.map(
      (count, bin) =>
        count > 0 &&
        svg(
          "rect",
          {
            class: kind,
            x: xOf(bin / BINS) + 2 + side * width,
            y: yOf(count),
            width,
            height: FLOOR - yOf(count),
          },
          svg("title", {}, `${count} cases from ${bin / BINS} to ${(bin + 1) / BINS}`),
        ),
    ),
  );
  // A bin is too narrow for two counts side by side, so they are stacked in the colours of their bars.
  const counts = now.map((_, bin) => {
    const top = Math.max(...series.map(([, bins]) => bins[bin]));
    return series.map(([kind, bins], side) => {
      const y = yOf(top) - 4 - (series.length - 1 - side) * LINE_HEIGHT;
      return top > 0 && svg("g", { class: kind }, label(xOf((bin + 0.5) / BINS), y, short(bins[bin])));
    });
  });
  const line = [
    svg("line", { class: "threshold", x1: xOf(threshold), x2: xOf(threshold), y1: 2, y2: FLOOR }),
    label(
      xOf(threshold) + (threshold < 0.5 ? 4 : -4),
      11,
      `threshold ${threshold}`,
      threshold < 0.5 ? "start" : "end",
    ),
  ];
  return chart(
    "Cases by score",
    compared,
    svg(
      "svg",
      {
        viewBox: `0 0 ${WIDTH} 180`,
        role: "img",
        "aria-label": `Cases in each tenth of the score: ${now.join(", ")}`,
      },
      bars,
      line,
      counts,
      [0, 0.5, 1].map((at) => label(xOf(at), FLOOR + 15, `${at}`)),
    ),
  );
}

function slicesChart(slices) {
  function bar(kind, score) {
    const node = el("div", { class: `bar ${kind}` });
    node.style.width = `${score * 100}%`;
    return node;
  }
  const rows = slices
    .slice(0, MAX_SLICES)
    .map(([kind, name, before, after]) => [
      el("span", {}, el("span", { class: "quiet" }, `${kind} `), link({ [kind.toLowerCase()]: name }, name)),
      el("div", {}, before != null && bar("then", before), bar("now", after)),
      el(
        "span",
        { class: before != null && after < before ? "regressed" : "" },
        before != null && `${figure(before)} → `,
        figure(after),
      ),
    ]);
  const compared = slices.some(([, , before]) => before != null);
  return chart("Mean score by scorer and tag", compared, [
    el("div", { class: "slices", tabindex: 0 }, rows),
    leftOut(slices.length - MAX_SLICES, "rows", "report.json"),
  ]);
}

// The points whose scores are written out: as many as have room, the telling ones first.
function labelledPoints(scores, xs) {
  const telling = [
    scores.length - 1,
    0,
    scores.indexOf(Math.min(...scores)),
    scores.indexOf(Math.max(...scores)),
  ];
  const chosen = [];
  for (const index of [...telling, ...scores.keys()]) {
    if (chosen.every((other) => Math.abs(xs[other] - xs[index]) >= LABEL_WIDTH)) chosen.push(index);
  }
  return chosen;
}

function trendChart(trend) {
  const scores = trend.map(({ score }) => score);
  const low = Math.min(...scores),
    span = Math.max(Math.max(...scores) - low, 0.05);
  const xs = scores.map((_, index) => 20 + (index * (WIDTH - 40)) / (scores.length - 1));
  const ys = scores.map((score) => FLOOR - 10 - ((score - low) / span) * (FLOOR - 35));
  const radius = Math.min(4, Math.max(1, 120 / trend.length));
  const dots = trend.map(({ title, score, isReference }, index) =>
    svg(
      "circle",
      { class: isReference ? "then" : "now", cx: xs[index], cy: ys[index], r: isReference ? 6 : radius },
      svg("title", {}, `${title}: ${figure(score)}${isReference ? ", the reference" : ""}`),
    ),
  );
  return chart(
    "Mean score of the last runs, on paired cases. The large dot is the reference.",
    false,
    svg(
      "svg",
      {
        viewBox: `0 0 ${WIDTH} 180`,
        role: "img",
        "aria-label": `Mean scores, oldest first: ${scores.map(figure).join(", ")}`,
      },
      label(0, FLOOR + 15, trend[0].title, "start"),
      label(WIDTH, FLOOR + 15, "this run", "end"),
      svg("polyline", { points: xs.map((x, index) => `${x},${ys[index]}`).join(" ") }),
      dots,
      labelledPoints(scores, xs).map((index) => label(xs[index], ys[index] - 9, figure(scores[index]))),
    ),
  );
}

const differ = (values) => new Set(values).size > 1;

// Only those that say more than the verdict does.
function chartsView(head, cases) {
  const scores = cases.map((each) => each.score).filter((score) => score != null);
  return [
    scores.some((score) => score > 0 && score < 1) && differ(scores) && distributionChart(cases, head.threshold),
    head.trend.length > 2 && differ(head.trend.map((run) => run.score)) && trendChart(head.trend),
    head.slices.length > 1 && differ(head.slices.flatMap(([, , before, after]) => [before ?? after, after])) && slicesChart(head.slices),
  ].filter(Boolean);
}
