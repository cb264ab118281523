const MOST_DIFF_CELLS = 4e6;
const TRACE_TITLES = { dialogue: "Dialogue", context: "Retrieved context", calls: "Tool calls", reasoning: "Reasoning" };

// For each word of both texts, whether it is in their longest common subsequence.
function commonWords(a, b) {
  const inA = Array(a.length).fill(false), inB = Array(b.length).fill(false);
  let start = 0, endA = a.length, endB = b.length;
  for (; start < endA && start < endB && a[start] === b[start]; start++) inA[start] = inB[start] = true;
  while (endA > start && endB > start && a[endA - 1] === b[endB - 1]) inA[--endA] = inB[--endB] = true;
  const rows = endA - start, columns = endB - start;
  if (rows * columns > MOST_DIFF_CELLS) return [inA, inB];
  const longest = Array.from({ length: rows + 1 }, () => new Uint16Array(columns + 1));
  for (let i = rows - 1; i >= 0; i--) {
    for (let j = columns - 1; j >= 0; j--) {
      longest[i][j] = a[start + i] === b[start + j]
        ? longest[i + 1][j + 1] + 1 : Math.max(longest[i + 1][j], longest[i][j + 1]);
    }
  }
  for (let i = 0, j = 0; i < rows && j < columns;) {
    if (a[start + i] === b[start + j]) inA[start + i++] = inB[start + j++] = true;
    else if (longest[i + 1][j] >= longest[i][j + 1]) i++;
    else j++;
  }
  return [inA, inB];
}

function wordDiff(before, after) {
  const sides = [before, after].map((text) => text.match(/\s*\S+|\s+/g) ?? []);
  const common = commonWords(...sides.map((words) => words.map((word) => word.trim())));
  return sides.map((words, side) => {
    const runs = [];
    words.forEach((word, index) => {
      if (runs.at(-1)?.same === common[side][index]) runs.at(-1).text += word;
      else runs.push({ same: common[side][index], text: word });
    });
    return runs.map(({ same, text }) => {
      const [, gap, changed] = text.match(/^(\s*)([^]*)$/);
      return same ? text : [gap, el(side ? "ins" : "del", {}, changed)];
    });
  });
}

const titled = (title, ...content) => el("div", {}, el("h3", {}, title), el("pre", { tabindex: 0 }, content));
const grades = (given) => Object.entries(given ?? {}).map(([name, grade]) => `${name} ${grade}`).join(", ");

function reasonOf(detail) {
  if (!detail) return "";
  const votes = (detail.votes ?? []).map((vote) =>
    el("li", {}, `${vote.judge}: ${vote.error ?? `${grades(vote.grades)}. ${vote.reason}`}`));
  return [
    detail.grades && el("div", { class: "quiet" }, `${grades(detail.grades)} (of ${detail.scale})`),
    el("div", {}, detail.reason),
    detail.rubric && el("div", { class: "quiet" }, `Rubric: ${detail.rubric}`),
    detail.warning && el("div", { class: "warned" }, detail.warning),
    votes.length && el("ul", { "aria-label": "Votes" }, votes),
  ];
}

function transcriptOf(transcript) {
  const written = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 1));
  const message = (each) => `${each.role ?? each.type}: ${written(each.content ?? each.tool_calls ?? each)}`;
  const calls = typeof transcript === "string" ? transcript : transcript.map(({ request, reply }, index) => {
    const said = request.messages ?? request.input ?? request;
    const sent = Array.isArray(said) ? said.map((each) => (each?.role ? message(each) : written(each))) : [written(said)];
    const system = request.system ?? request.instructions;
    return el("div", { class: "sides" },
      titled(`Call ${index + 1} to ${request.model ?? "the model"}`,
        system && `system: ${written(system)}\n\n`, sent.join("\n\n")),
      titled("Reply", [reply.text, ...reply.tool_calls.map((call) => JSON.stringify(call))].filter(Boolean).join("\n")));
  });
  return el("details", {}, el("summary", {}, "Transcript"), calls);
}

function trialView(trial, old) {
  const [before, after] = old ? wordDiff(old.output, trial.output) : [null, trial.output];
  const scores = Object.entries(trial.scores).map(([name, score]) =>
    [name, ...(old ? [figure(old.scores[name])] : []), figure(score), reasonOf(trial.details?.[name])]);
  return el("div", {},
    trial.error && el("p", { class: "error" }, trial.error),
    el("div", { class: "sides" },
      old && titled("Baseline", before, old.error && `\n[${old.error}]`), titled(old ? "This run" : "Output", after)),
    scores.length && table(["Scorer", ...(old ? ["Baseline's mean"] : []), "Score", "Reason"], scores),
    Object.entries(TRACE_TITLES).map(([key, title]) => (old?.[key] || trial[key]) && el("div", { class: "sides" },
      old?.[key] && titled(`Baseline's ${title.toLowerCase()}`, old[key]), trial[key] && titled(title, trial[key]))),
    trial.transcript?.length && transcriptOf(trial.transcript));
}

function caseBody(item) {
  const view = el("div", {});
  const buttons = item.trials.map((trial, index) => {
    const button = el("button", { type: "button", class: trial.status }, `Trial ${index + 1}: ${trial.status}`);
    button.addEventListener("click", () => choose(index));
    return button;
  });
  function choose(chosen) {
    buttons.forEach((button, index) => button.setAttribute("aria-pressed", index === chosen));
    view.replaceChildren(trialView(item.trials[chosen], item.old));
  }
  choose(item.shown ?? 0);
  return el("div", {},
    el("p", { class: "quiet" }, [item.id, item.status, ...(item.tags ?? [])].join(" · ")),
    el("div", { class: "sides" }, titled("Input", item.input), "expected" in item && titled("Expected", item.expected)),
    buttons.length > 1 && buttons, view);
}

function caseRow(item) {
  const state = item.kind ?? item.status;
  const row = el("details", { class: "case" }, el("summary", {},
    el("span", { class: state }, state), el("strong", {}, item.id),
    el("span", { class: "quiet" }, item.input.slice(0, 200)),
    el("span", {}, item.old && `${figure(item.old.score)} → `, figure(item.score))));
  row.addEventListener("toggle", () => row.append(caseBody(item)), { once: true });
  return row;
}
