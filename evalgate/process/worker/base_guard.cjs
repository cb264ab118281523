// Notes the code that a Node process of the base commit takes from elsewhere. See base_guard.py.
const fs = require("node:fs");
const Module = require("node:module");
const { fileURLToPath, pathToFileURL } = require("node:url");
const rules = require("./guard.json");

const within = (file, folders) => folders.some((folder) => file === folder || file.startsWith(`${folder}/`));

function noteIfSuspect(file) {
  if (!fs.existsSync(file) || within((file = fs.realpathSync(file)), rules.own)) return;
  const isTheChanges = within(file, [rules.checkout]) && !within(file, rules.lent);
  if (isTheChanges || within(file, rules.refused) || rules.sizes.includes(fs.statSync(file).size)) {
    fs.appendFileSync(rules.log, `${JSON.stringify(["file", file])}\n`);
  }
}

exports.load = (url, context, next) => {
  if (url.startsWith("file:")) noteIfSuspect(fileURLToPath(url));
  return next(url, context);
};

if (require("node:worker_threads").isMainThread) {
  const { load } = Module.prototype;
  Module.prototype.load = function (file) {
    noteIfSuspect(file);
    return load.call(this, file);
  };
  if (Module.registerHooks) Module.registerHooks({ load: exports.load });
  else Module.register?.(pathToFileURL(__filename));
}
