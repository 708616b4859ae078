// The few edits that Node's modules need in a guest. The build fails if one no longer matches.
import { runInNewContext } from "node:vm";

const LANGUAGE_GLOBALS = JSON.stringify(runInNewContext("Object.getOwnPropertyNames(globalThis)"));

/** @type {Record<string, [before: string | RegExp, after: string][]>} */
export const PATCHES = {
  "internal/errors": [
    // Creating all 400 error classes takes milliseconds, so each is created on first use.
    [
      "function E(sym, val, def, ...otherClasses) {",
      `function E(...args) { __realm.defineLazy(codes, args[0], () => createErrorClass(...args)); }
       function createErrorClass(sym, val, def, ...otherClasses) {`,
    ],
    ["codes[sym] = ErrClass;", "return ErrClass;"],
    // Node puts an error's code and message in its stack through a V8 hook, which an isolate lacks.
    [
      /super\(msg\);|super\(ReflectApply\(.*;|value: getMessage\(key, args, this\),[^}]+\}\);/g,
      "$& __realm.labelStack(this);",
    ],
    // An abort that a plugin doesn't catch fails its call, but is no crash.
    ["this.code = 'ABORT_ERR';", "$& __realm.markExpected(this);"],
  ],
  // A guest has one realm.
  "internal/util": [[/const \{ runInNewContext \} = require\('vm'\);\s+internalGlobal = .*/, "return globalThis;"]],
  "internal/util/debuglog": [[/$/, "initializeDebugEnv();"]],
  "internal/util/inspect": [
    // Node lists the globals before it adds its own.
    ["ObjectGetOwnPropertyNames(globalThis)", LANGUAGE_GLOBALS],
    // Printing an object shouldn't load URL.
    ["function isURL(value) {", "$& if (typeof value.href !== 'string') return false;"],
    // JavaScript can't see a promise's state.
    [/const \{ 0: state, 1: result \} = getPromiseDetails\(value\);/, "return [ctx.stylize('<unknown>', 'special')];"],
  ],
};
