const MAX_EDITS = 2000;
// Scripts without spaces go by characters. Space is a token of its own, so that indentation shows.
const UNSPACED = "\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}\\p{sc=Thai}\\p{sc=Lao}\\p{sc=Khmer}ー";
const TOKEN = new RegExp(`(?:(?![${UNSPACED}])[\\p{L}\\p{M}\\p{N}])+|[ \\t]+|[^]\\p{M}*`, "gu");

// Myers' algorithm. For each number of edits and each diagonal, how far into `a` it gets.
function furthestPaths(a, b) {
  const rounds = [];
  for (let edits = 0; edits <= MAX_EDITS; edits++) {
    const previous = rounds.at(-1),
      reach = new Int32Array(edits + 1);
    rounds.push(reach);
    for (let step = 0; step <= edits; step++) {
      let i = !edits ? 0 : comesFromInsertion(previous, step) ? previous[step] : previous[step - 1] + 1;
      let j = i - (2 * step - edits);
      while (i < a.length && j < b.length && a[i] === b[j]) (i++, j++);
      reach[step] = i;
      if (i >= a.length && j >= b.length) return { rounds, step };
    }
  }
  return null;
}

const comesFromInsertion = (previous, step) =>
  step === 0 || (step < previous.length && previous[step - 1] < previous[step]);

// For each token of both lists, whether it has changed. Texts with too little in common change as a whole.
function changedTokens(a, b) {
  const found = furthestPaths(a, b),
    changed = [a, b].map((tokens) => tokens.map(() => !found));
  for (let edits = found ? found.rounds.length - 1 : 0, step = found?.step; edits > 0; edits--) {
    const previous = found.rounds[edits - 1];
    if (comesFromInsertion(previous, step)) changed[1][previous[step] - (2 * step - edits + 1)] = true;
    else changed[0][previous[--step]] = true;
  }
  return changed;
}

function marked(tokens, changed, tag) {
  const runs = [];
  tokens.forEach((token, index) => {
    const isChanged = changed[index] || (token === " " && Boolean(changed[index - 1] && changed[index + 1]));
    if (runs.at(-1)?.isChanged === isChanged) runs.at(-1).text += token;
    else runs.push({ isChanged, text: token });
  });
  return runs.map(({ isChanged, text }) => (isChanged ? el(tag, {}, text.replace(/^\n+$/, "↵$&")) : text));
}

function diff(before, after) {
  const [a, b] = [before, after].map((text) => text.match(TOKEN) ?? []);
  const [removed, added] = changedTokens(a, b);
  return [marked(a, removed, "del"), marked(b, added, "ins")];
}
