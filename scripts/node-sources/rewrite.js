// Turns the source of one of Node's modules into a guest library.
import { transform } from "esbuild";
import { PATCHES } from "./patches.js";
import { expandPrimordial } from "./primordials.js";

/** What a top-level `const` declares: a name, or a pattern that may hold comments but no default value. */
const TARGET = String.raw`\w+|\{(?:[\w\s,:{}]|//.*\n)*\}`;
const PRIMORDIALS = new RegExp(`^const (${TARGET}) = primordials;`, "gm");
const IMPORT = new RegExp(String.raw`^const (${TARGET}) =\s+(require|internalBinding)\('([^']+)'\)((?:\.\w+)*);`, "gm");

const PROLOGUE =
  '"use strict";const __realm=require("node/realm"),{internalBinding}=__realm;require=__realm.requireModule;';

/** Node reads these as its modules load. As constants, they don't load the guest's `process`. */
const FIXED = {
  "process.platform": '"linux"',
  "process.versions.openssl": "true",
  "process.versions.amaro": "false",
};

/** Modules use these as they load. lib/node/realm.ts has them, so that the modules that they come from aren't loaded. */
const FROM_REALM = ["hideStackFrames", "defineLazyProperties", "isBuildingSnapshot", "constructSharedArrayBuffer"];

/**
 * Lists the names that a declaration binds, each with its path: `{ a: { b } }` gives `["b", ".a.b"]`.
 * @param {string} target
 * @returns {[name: string, path: string][]}
 */
function listBindings(target) {
  /** @type {[string, string][]} */
  const bindings = [];
  const keys = [""];
  for (const [token, key, name] of target.replace(/\/\/.*/g, "").matchAll(/(\w+)(?:\s*:\s*(\w+|\{))?|\}/g)) {
    if (token === "}") keys.pop();
    else if (name === "{") keys.push(`.${key}`);
    else bindings.push([name ?? token, target.startsWith("{") ? `${keys.join("")}.${key}` : ""]);
  }
  return bindings;
}

/**
 * @param {string} id
 * @param {string} source
 * @returns {string}
 */
function applyPatches(id, source) {
  return (PATCHES[id] ?? []).reduce((text, [before, after]) => {
    const patched = text.replace(before, after);
    if (patched === text) throw new Error(`Node's ${id} has no ${before}. Update scripts/node-sources/patches.js.`);
    return patched;
  }, source);
}

/**
 * Node loads a module's imports with it, which would pull most of Node into every plugin. So each imported name becomes
 * a member of a `LazyImport`, which loads the module when the name is first used.
 * @param {string} id such as "internal/errors"
 * @param {string} source
 * @param {string[]} inRealm what lib/node/realm.ts exports
 * @returns {Promise<{ code: string, modules: string[], bindings: string[] }>} the library, and what it may load
 */
export async function rewriteModule(id, source, inRealm) {
  const patched = applyPatches(id, source);
  /** @type {Record<string, string>} */
  const define = { ...FIXED, process: "__realm.processImport.exports", primordials: "globalThis" };
  /** @type {string[]} */
  const constants = [];
  /** @type {(code: string) => string} Returns a short name, because all of the text is parsed at each first use. */
  const declare = (code) => `$${constants.push(`$${constants.length + 1}=${code}`)}`;
  const body = patched
    .replace(PRIMORDIALS, (_, target) => {
      for (const [name, path] of listBindings(target)) {
        if (name !== "globalThis") define[name] = declare(expandPrimordial(path.slice(1), inRealm));
      }
      return "";
    })
    .replaceAll("internalBinding('config').hasIntl", "true")
    .replace(IMPORT, (_, target, loader, from, members) => {
      const holder = declare(`new __realm.LazyImport("${loader === "require" ? from : `bindings/${from}`}")`);
      for (const [name, path] of listBindings(target)) {
        define[name] = FROM_REALM.includes(name) ? `__realm.${name}` : `${holder}.exports${members}${path}`;
      }
      return "";
    });
  const { code } = await transform(body, {
    define,
    minifyWhitespace: true,
    legalComments: "none",
    sourcefile: id,
    logLevel: "error",
  });
  /** @type {(pattern: RegExp) => string[]} */
  const find = (pattern) => Array.from(patched.matchAll(pattern), ([, name = ""]) => name);
  return {
    code: `${PROLOGUE}${constants.map((constant) => `const ${constant};`).join("")}{${code}}`,
    modules: [...find(/\brequire\('([^']+)'\)/g), ...find(/Lazy\w+\(\s*[\w.]+,\s*'([^']+)'/g)],
    bindings: find(/\binternalBinding\('([^']+)'\)/g),
  };
}
