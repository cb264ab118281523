const CUT = "\n… (cut)";
const JSON_TOKEN = /"(?:[^"\\]|\\.)*"|[[{]\s*[\]}]|[[\]{},:]|[^\s"[\]{},:]+/g;

function isJson(text) {
  try {
    return typeof JSON.parse(text) === "object" && /^\s*[[{]/.test(text);
  } catch {
    return false;
  }
}

// It goes by tokens, since parsing would round long numbers and reorder keys.
function indented(text) {
  if (!isJson(text)) return text;
  let depth = 0;
  const line = (step) => `\n${"  ".repeat((depth += step))}`;
  const written = (token) =>
    "[{".includes(token) ? token + line(1) : "]}".includes(token) ? line(-1) + token : token === "," ? token + line(0) : token === ":" ? ": " : token;
  return text.match(JSON_TOKEN).map(written).join("");
}

// From texts and marked texts to their lines.
function linesOf(pieces) {
  const lines = [[]];
  for (const piece of pieces) {
    (piece.textContent ?? piece).split("\n").forEach((text, index) => {
      if (index) lines.push([]);
      if (text) lines.at(-1).push(piece.localName ? el(piece.localName, {}, text) : text);
    });
  }
  return lines.map((line) => el("span", {}, line, "\n"));
}

// Indented JSON, in which each list and object folds.
function folding(pieces) {
  const open = [block()];
  for (const line of linesOf(pieces)) {
    const text = line.textContent.trim();
    if (/[[{]$/.test(text)) open.push(open.at(-1).appendChild(el("details", { open: "" }, el("summary", {}, line))));
    else (/^[\]}],?$/.test(text) && open.length > 1 ? open.pop() : open.at(-1)).append(line);
  }
  return open[0];
}

const textView = (text, pieces = [indented(text)]) => (isJson(text) ? folding(pieces) : block(pieces));

// The case with each text that was cut put back.
function wholeCase(item) {
  function whole(value) {
    if (typeof value === "string")
      return (value.endsWith(CUT) && item.cut.find((each) => each.startsWith(value.slice(0, -CUT.length)))) || value;
    if (!value || typeof value !== "object") return value;
    const own = Array.isArray(value) ? value.map(whole) : Object.fromEntries(Object.entries(value).map(([key, each]) => [key, whole(each)]));
    return value.whole ? { ...own, before: item.cut[value.whole[0]], output: item.cut[value.whole[1]] } : own;
  }
  return { ...whole({ ...item, cut: null, said: null }), isWhole: true };
}
