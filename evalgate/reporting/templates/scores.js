const gradesText = (grades) =>
  Object.entries(grades)
    .map(([name, grade]) => `${name} ${grade}`)
    .join(", ");

function votesView(detail) {
  const votes = detail.votes.map((vote) =>
    el(
      "li",
      {},
      el("strong", {}, vote.judge),
      ": ",
      vote.error ?? `${gradesText(vote.grades)}. ${vote.reason}`,
    ),
  );
  const spared = (detail.spared ?? []).map((judge) =>
    el("li", { class: "quiet" }, `${judge} was not asked, since its vote could not change the result.`),
  );
  return [
    el(
      "div",
      { class: detail.disagreement ? "warned" : "quiet" },
      `The judges ${detail.disagreement ? "disagreed" : "agreed"}.`,
    ),
    el("ul", { "aria-label": "Votes" }, votes, spared),
  ];
}

const expectedCallsView = (calls) =>
  table(
    ["Expected call", "Result"],
    calls.map((call) => [
      [el("strong", {}, call.name), call.arguments && ` ${JSON.stringify(call.arguments)}`],
      [
        el("span", { class: call.state === "made" ? "passed" : "failed" }, call.state),
        call.differences && `: ${call.differences}`,
      ],
    ]),
  );

const differingFieldsView = (fields) =>
  table(
    ["Field", "Expected", "Given"],
    fields.map(({ field, expected, given }) => [
      field,
      ...[expected, given].map((side) => (side ? el("code", {}, side) : el("span", { class: "quiet" }, "absent"))),
    ]),
  );

function partsView(trial, old, parts) {
  const short = parts.filter((name) => (trial.scores[name] ?? 0) < 1 || old?.scores[name] < 1);
  const said = (name) => `${name} ${old ? `${figure(old.scores[name])} → ` : ""}${figure(trial.scores[name])}`;
  return short.length > 0 && !trial.error && el("p", { class: "quiet" }, short.map(said).join(" · "));
}

function reasonView(detail = {}, score) {
  return [
    detail.expected_calls && expectedCallsView(detail.expected_calls),
    detail.fields && differingFieldsView(detail.fields),
    !(detail.expected_calls || detail.fields) && el("div", { class: "reason" }, detail.reason),
    !detail.reason && score < 1 && el("div", { class: "quiet" }, "It gave no reason."),
    detail.grades && el("div", { class: "quiet" }, `${gradesText(detail.grades)}, out of ${detail.scale}`),
    detail.warning && el("div", { class: "warned" }, detail.warning),
    detail.votes && votesView(detail),
  ];
}

function scoreView(name, score, detail, title = name) {
  const value = el("span", { class: score < 1 ? "failed" : "passed" }, figure(score));
  return el("div", { class: "score" }, el("strong", {}, title), " ", value, reasonView(detail, score));
}

const scoresView = (trial, old, parts) =>
  Object.entries(trial.scores).map(([name, score]) => {
    if (parts.includes(name)) return null;
    const detail = trial.details?.[name],
      was = old?.scores[name];
    return [
      sides(
        old &&
          (was == null
            ? el("div", {})
            : scoreView(name, was, old.details?.[name], `${name} in the baseline`)),
        scoreView(name, score, detail),
      ),
      detail?.rubric && el("p", { class: "quiet" }, `Rubric: ${detail.rubric}`),
    ];
  });
