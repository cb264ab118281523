const SPEAKERS = { user: "User", assistant: "Assistant", system: "System", tool: "Result" };

const callView = (call) =>
  el(
    "div",
    { class: "call" },
    el("span", { class: "quiet" }, "calls "),
    el("strong", {}, call.name),
    " ",
    call.arguments,
    "result" in call && [el("span", { class: "quiet" }, " → "), call.result],
  );

function dialogueView(messages, others) {
  const known = new Set(others?.map((message) => JSON.stringify(message)));
  return el(
    "ol",
    { class: "dialogue", tabindex: 0 },
    messages.map((message) =>
      el(
        "li",
        { class: others && !known.has(JSON.stringify(message)) ? "differs" : "" },
        el(
          "div",
          { class: "quiet" },
          SPEAKERS[message.role] ?? message.role,
          message.name && ` of ${message.name}`,
        ),
        message.text,
        message.calls.map(callView),
      ),
    ),
  );
}

function documentsView(documents, others, isBaseline, expected) {
  const known = new Set(others?.map(({ id, text }) => id || text));
  const items = documents.map(({ id, text }) => {
    const isOnlyHere = others && !known.has(id || text);
    return el(
      "li",
      { class: isOnlyHere ? "differs" : "" },
      id !== text && el("strong", {}, id, " "),
      expected.includes(id) && el("span", { class: "passed" }, "expected "),
      isOnlyHere && badge(!expected.includes(id) ? "" : isBaseline ? "failed" : "passed", isBaseline ? "no longer retrieved" : "new"),
      el("div", {}, text),
    );
  });
  return items.length
    ? el("ol", { class: "documents", tabindex: 0 }, items)
    : block("Nothing was retrieved.");
}

const TRACE_PARTS = [
  ["dialogue", "Dialogue", dialogueView],
  ["calls", "Tool calls", (calls) => block(calls.map(callView))],
  ["documents", "Retrieved documents", documentsView],
  ["reasoning", "Reasoning", (text) => block(text)],
];

const expectedIds = (trial) => [...new Set(Object.values(trial.details ?? {}).flatMap((each) => each.expected_ids ?? []))];

const traceView = (trial, old, expected = expectedIds(trial)) => [
  expected.length && titled("Expected documents", block(expected.join("\n"))),
  TRACE_PARTS.map(
    ([key, title, view]) =>
      (old?.[key] || trial[key]) &&
      sides(
        old &&
          titled(`${title} in the baseline`, old[key] ? view(old[key], trial[key], true, expected) : block("None.")),
        titled(title, trial[key] ? view(trial[key], old?.[key], false, expected) : block("None.")),
      ),
  ),
];

function transcriptView(transcript) {
  const written = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 1));
  const line = (each) =>
    each?.role ? `${each.role}: ${written(each.content ?? each.tool_calls ?? each)}` : written(each);
  const calls =
    typeof transcript === "string"
      ? transcript
      : transcript.map(({ request, reply }, index) => {
          // From the second call on, what the model said is the reply above.
          const sent = [request.messages ?? request.input ?? request]
            .flat()
            .filter((each) => !index || each?.role !== "assistant");
          const system = request.system ?? request.instructions;
          return sides(
            titled(
              `Call ${index + 1} to ${request.model ?? "the model"}`,
              block(system && `system: ${written(system)}\n\n`, sent.map(line).join("\n\n")),
            ),
            titled(
              "Reply",
              block(
                reply.text,
                reply.tool_calls.map((call) =>
                  callView({ ...call, arguments: JSON.stringify(call.arguments) }),
                ),
              ),
            ),
          );
        });
  return folded("Transcript of the model calls", calls);
}
