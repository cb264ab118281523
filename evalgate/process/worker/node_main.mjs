// Runs a user's function for evalgate. As worker_main.py does, it answers one JSON line with another.
import { AsyncLocalStorage } from "node:async_hooks";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { Socket } from "node:net";
import path from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const LONGEST_MESSAGE = 20_000;
// The names under which evalgate knows these as outages.
const OUTAGES = {
  ECONNREFUSED: "builtins.ConnectionRefusedError",
  ECONNRESET: "builtins.ConnectionResetError",
  UND_ERR_SOCKET: "builtins.ConnectionResetError",
  ETIMEDOUT: "builtins.ConnectionAbortedError",
  UND_ERR_CONNECT_TIMEOUT: "builtins.ConnectionAbortedError",
  UND_ERR_HEADERS_TIMEOUT: "builtins.ConnectionAbortedError",
  ENOTFOUND: "socket.gaierror",
  EAI_AGAIN: "socket.gaierror",
};

const setup = JSON.parse(process.argv.pop());
const channel = new Socket({ fd: setup.channel });
const send = (text) => channel.write(`${text}\n`);
const end = () => process.kill(0, "SIGKILL"); // With all that it has started.
channel.on("close", end).on("error", end);

/** The error's type and message, and the types and HTTP status of the errors behind it. */
function describe(error) {
  const causes = [error], types = [];
  let status = null;
  for (let at = 0; at < Math.min(causes.length, 50); at++) {
    const cause = causes[at];
    if (!cause || typeof cause !== "object") continue;
    // The SDKs of OpenAI and Anthropic name their errors as in Python.
    for (let kind = cause; (kind = Object.getPrototypeOf(kind)); ) {
      types.push(`${"requestID" in cause ? "openai" : "node"}.${kind.constructor?.name}`);
    }
    if (Object.hasOwn(OUTAGES, cause.code)) types.push(OUTAGES[cause.code]);
    const given = [cause.status, cause.statusCode, cause.response?.status];
    status ??= given.find((each) => Number.isInteger(each) && each >= 400 && each < 600) ?? null;
    causes.push(cause.cause, cause.lastError, ...(Array.isArray(cause.errors) ? cause.errors : []));
  }
  const type = error instanceof Error && error.name === "Error" ? error.constructor.name : error?.name;
  const message = String(error?.message ?? error).slice(0, LONGEST_MESSAGE);
  return { type: String(type ?? "Error"), message, types, status, exit_code: null };
}

/** Any file may import TypeScript, so tsx is loaded wherever Node cannot run that by itself. */
async function allowTypeScript(file) {
  const isTypeScript = /\.[cm]?tsx?$/.test(file);
  if (process.features.typescript && !isTypeScript) return;
  let tsx;
  try {
    tsx = createRequire(file).resolve("tsx");
  } catch {
    if (process.features.typescript || !isTypeScript) return;
    throw new Error(`Node ${process.version} cannot run TypeScript. Install tsx: npm install --save-dev tsx`);
  }
  // tsx would look in the working folder, which may be a cleanroom.
  for (let folder = file; folder !== (folder = path.dirname(folder)); ) {
    if (existsSync(`${folder}/tsconfig.json`)) process.env.TSX_TSCONFIG_PATH ??= `${folder}/tsconfig.json`;
  }
  await import(pathToFileURL(tsx));
}

/** Whether there is a second parameter for the case. One with a default must be named for it, or take it apart. */
function takesCase(target) {
  const second = /^[^(]*\((?:[^,(){}]|\{[^}]*\})*,\s*([\w$]+|\{[^}]*\})/.exec(String(target))?.[1] ?? "";
  return target.length > 1 || /^(ctx|context|\w*case_?)$|^\{.*\b(id|tags|metadata|trial|session|turn)\b/is.test(second);
}

/** A scorer may take one object with the output and the case's fields, as those of evalite and autoevals do. */
function argumentsFor(target, value, testCase, isScorer) {
  const takesOne = /^[^(]*\(\s*(\{[^}]*\boutput\b[^}]*\}|args|opts)\s*\)/.test(String(target));
  if (isScorer && takesOne) return [{ ...testCase, output: value }];
  return takesCase(target) ? [value, testCase] : [value];
}

/** The text of a Response, a generator or a stream. Any other value stays as it is. */
async function drained(value, anyObject) {
  if (value?.textStream && !anyObject) value = value.textStream; // Vercel AI's streamText.
  if (value instanceof Response) {
    const text = await value.text();
    if (!value.ok) throw Object.assign(new Error(`HTTP ${value.status}: ${text}`), { status: value.status });
    return anyObject && /json/.test(value.headers.get("content-type")) ? JSON.parse(text) : text;
  }
  if (!value?.[Symbol.asyncIterator] && !(value?.[Symbol.iterator] && value.next)) return value;
  const decoder = new TextDecoder();
  let text = "";
  for await (const piece of value) {
    if (typeof piece !== "string" && !ArrayBuffer.isView(piece)) throw new TypeError("returned a stream that is not of text; yield text, or return the whole answer");
    text += typeof piece === "string" ? piece : decoder.decode(piece, { stream: true });
    if (text.length > setup.limit) break;
  }
  return text;
}

async function load() {
  const [name, exported] = setup.function.split(":");
  const file = path.resolve(setup.root, name);
  if (!existsSync(file)) throw new Error(`there is no ${name}. Paths start at \`cwd\`, or else at the folder of eval.yml`);
  await allowTypeScript(file);
  const module = await import(pathToFileURL(file));
  // What a CommonJS module exports is its default.
  for (let holder of [module, module.default]) {
    const names = exported.split("."), last = names.pop();
    for (const each of names) holder = holder?.[each];
    const found = holder?.[last];
    if (typeof found === "function") return Object.assign((...given) => found.call(holder, ...argumentsFor(found, ...given)), { found });
  }
  throw new TypeError(`${name} exports no function ${exported}`);
}

function placeOf(error) {
  const lines = String(error?.stack).split("\n").map((line) => line.split(`${setup.root}/`)[1]);
  const place = lines.find((line) => line && !line.includes("node_modules"))?.match(/^[^:\s]+:\d+/);
  return place ? ` (${place[0]})` : "";
}

/** With the getters of its class, where the results of some SDKs keep their text. */
function attributesOf(value) {
  const attributes = { ...value };
  for (let kind = value; (kind = Object.getPrototypeOf(kind)) && kind !== Object.prototype; ) {
    for (const [name, { get }] of Object.entries(Object.getOwnPropertyDescriptors(kind))) {
      try {
        if (get) attributes[name] = value[name];
      } catch {} // Only parts of it are wanted.
    }
  }
  return attributes;
}

function jsonable(value, anyObject, above = []) {
  value = typeof value?.toJSON === "function" ? value.toJSON() : value;
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (!value || typeof value !== "object") return value;
  if (above.includes(value) || value[Symbol.asyncIterator]) {
    if (anyObject && above.length) return null;
    throw new TypeError("returned a stream or a cycle; return text or a JSON value, or set `target.fields`");
  }
  const inner = (each) => jsonable(each, anyObject, [...above, value]);
  if (Array.isArray(value) || value instanceof Set || ArrayBuffer.isView(value)) return Array.from(value, inner);
  const entries = value instanceof Map ? [...value] : Object.entries(anyObject ? attributesOf(value) : value);
  return Object.fromEntries(entries.map(([name, each]) => [name, inner(each)]));
}

// An error that nothing catches fails the call that led to it, and never a later one.
const failCall = new AsyncLocalStorage();
process.on("uncaughtException", (error) => (failCall.getStore() ?? console.error)(error));
const guarded = (work) => new Promise((resolve, reject) => failCall.run(reject, async () => work()).then(resolve, reject));

async function answer(target, request) {
  try {
    process.chdir(request.cwd);
    Object.assign(process.env, request.env);
    const call = async () => drained(await target(request.value, { session: null, turn: 1, ...request.case }, request.is_scorer), request.any_object);
    let value = jsonable(await guarded(call), request.any_object);
    if (request.is_scorer && /\bassert\b/.test(target.found) && !/\breturn\b/.test(target.found)) value ??= true;
    const reply = JSON.stringify({ value: value ?? null });
    return reply.length <= setup.limit ? reply : JSON.stringify({ too_large: true });
  } catch (error) {
    if (request.is_scorer && error?.name === "AssertionError") return JSON.stringify({ value: { score: 0, reason: error.message } });
    return JSON.stringify({ raised: describe(error), environment: process.env });
  }
}

let target;
for await (const line of createInterface({ input: channel })) {
  if (target) {
    send(await answer(target, JSON.parse(line)));
    continue;
  }
  try {
    target = await guarded(load);
    send("{}");
  } catch (error) {
    send(JSON.stringify({ unloadable: describe(error), place: placeOf(error), environment: process.env }));
  }
}
