// The few edits that Node's modules need in a guest. The build fails if one no longer matches.
import { runInNewContext } from "node:vm";
import { ENCODINGS } from "../../sandbox/guest/lib/shared/encodings.ts";

const LANGUAGE_GLOBALS = JSON.stringify(runInNewContext("Object.getOwnPropertyNames(globalThis)"));

/** @type {[RegExp, string]} URLPattern is a library of ours, loaded on first use. */
const LAZY_URL_PATTERN = [/^ {2}URLPattern,$/m, "get URLPattern() { return globalThis.URLPattern; },"];

/** @type {Record<string, [before: string | RegExp, after: string][]>} */
export const PATCHES = {
  "internal/errors": [
    // Creating all 400 error classes takes milliseconds, so each is created on first use.
    [
      "const codes = {};",
      "const definitions = new Map(), codes = __realm.createLazyTable((code) => definitions.has(code) ? createErrorClass(...definitions.get(code)) : undefined);",
    ],
    [
      "function E(sym, val, def, ...otherClasses) {",
      `function E(...args) { definitions.set(args[0], args); }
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
    // The same goes for a server that hangs up.
    ["this.code = 'ECONNRESET';", "$& __realm.markExpected(this);"],
  ],
  // A program that fails is no bug of the plugin's.
  child_process: [
    [/(ex|err) \|*= genericNodeError\([^;]*;/g, "$& __realm.markExpected($1);"],
    ["ex = new ERR_CHILD_PROCESS_STDIO_MAXBUFFER('stdout');", "$& __realm.markExpected(ex);"],
    ["ex = new ERR_CHILD_PROCESS_STDIO_MAXBUFFER('stderr');", "$& __realm.markExpected(ex);"],
  ],
  "internal/util": [
    // A guest has one realm.
    [/const \{ runInNewContext \} = require\('vm'\);\s+internalGlobal = .*/, "return globalThis;"],
    // `deprecate` runs as modules load, and needs no validator for a valid code.
    [
      /if \(validateString === undefined\)\s+(.*)\s+if \(code !== undefined\)\s+(.*)/,
      "if (code !== undefined && typeof code !== 'string') { $1 $2 }",
    ],
    ["ErrorCaptureStackTrace(ex, lazyDOMException);", "$& __realm.labelStack(ex);"],
    // Nearly every module loads this one, which shouldn't load the codecs.
    ["internalBinding('string_decoder')", JSON.stringify({ encodings: ENCODINGS })],
  ],
  // Few plugins transcode.
  buffer: [[/ +(?=const \{\s+icuErrName)/, ""]],
  // NODE_DEBUG is never set.
  "internal/streams/readable": [[/let debug = [^;]+;\s+\}\);/, "const debug = () => {};"]],
  // Text costs more to decode in a guest. Splitting it without a regular expression wins that time back.
  "internal/readline/interface": [
    [
      "let newPartContainsEnding = ",
      String.raw`if (!string.includes('\r') && !string.includes('\u2028') && !string.includes('\u2029')) {
         const end = string.lastIndexOf('\n') + 1, onLine = this[kOnLine], start = this[kLine_buffer] ?? '';
         this[kLine_buffer] = end > 0 ? string.slice(end) : start + string;
         if (end > 0) this[kSawReturnAt] = 0;
         for (let from = 0, to; from < end; from = to + 1) {
           const line = string.slice(from, (to = string.indexOf('\n', from)));
           onLine.call(this, from > 0 ? line : start + line);
         }
         return;
       }
       $&`,
    ],
  ],
  "internal/buffer": [
    // Its FastBuffer gets Buffer's methods only when "buffer" loads, which in Node is always first.
    [/$/, "require('buffer');"],
    [/obj\[untransferable_object_private_symbol\] = true;/, "__realm.untransferable.add(obj); return;"],
    [/obj\[untransferable_object_private_symbol\] !== undefined/, "__realm.untransferable.has(obj)"],
  ],
  // TextDecoder needs Buffer only for single-byte encodings.
  "internal/encoding": [
    ["const { FastBuffer } = require('internal/buffer');", "const FastBuffer = Uint8Array;"],
    ["this[kSingleByte](parseInput(input))", "this[kSingleByte](require('buffer').Buffer.from(parseInput(input)))"],
  ],
  url: [LAZY_URL_PATTERN],
  "internal/url": [
    LAZY_URL_PATTERN,
    ["require('internal/process/per_thread')", "require('process')"],
    // Node adds `createObjectURL` as it starts.
    ["  const bindingBlob = internalBinding('blob');", ""],
    [/bindingBlob\./g, "internalBinding('blob')."],
    ["require('internal/crypto/random')", "globalThis.crypto"],
    [/$/, "installObjectURLMethods();"],
  ],
  "internal/per_context/domexception": [
    [/const \{\s+transfer_mode_private_symbol,\s+\} = privateSymbols;/, ""],
    ["self[transfer_mode_private_symbol] = kCloneable;", ""],
    [
      /\{\s+messaging_clone_symbol,[^;]+;/,
      "{ kClone: messaging_clone_symbol, kDeserialize: messaging_deserialize_symbol } = require('internal/worker/js_transferable');",
    ],
    ["internal/worker/clone_dom_exception", "internal/per_context/domexception"],
    ["return self;", "__realm.labelStack(self); $&"],
  ],
  // The default reason of an abort or a timeout is no crash either.
  "internal/abort_controller": [
    [/new DOMException\([^)]+\)/g, "__realm.markExpected($&)"],
    ["new SafeFinalizationRegistry(clearTimeout)", "new SafeFinalizationRegistry()"],
  ],
  "internal/webstreams/writablestream": [
    [/PromiseWithResolvers\(\)/g, "__realm.withTrackedResolvers()"],
    [/isPromisePending\((writer\[kState\]\.\w+)\.promise\)/g, "$1.isPending"],
  ],
  "internal/util/comparisons": [
    [
      /kKeyObject = require\(.*\n.*/,
      "kKeyObject = Symbol.for('rho.crypto'); [kExtractable, kAlgorithm, kKeyUsages] = ['extractable', 'algorithm', 'usages'];",
    ],
  ],
  "internal/util/debuglog": [[/$/, "initializeDebugEnv();"]],
  "internal/util/inspect": [
    // Node lists the globals before it adds its own.
    ["ObjectGetOwnPropertyNames(globalThis)", LANGUAGE_GLOBALS],
    // Takes Node's JavaScript for the width of text, in place of ICU.
    ["internalBinding('config').hasIntl", "false"],
    // Printing an object shouldn't load URL.
    ["function isURL(value) {", "$& if (typeof value.href !== 'string') return false;"],
    // JavaScript can't see a promise's state.
    [/const \{ 0: state, 1: result \} = getPromiseDetails\(value\);/, "return [ctx.stylize('<unknown>', 'special')];"],
  ],
  net: [
    // The host resolves a name and tries its addresses, so that it can check them. The handle is given the name.
    [
      "const addressType = isIP(host);",
      `self._handle.options = options;
       autoSelectFamily = false;
       const addressType = isIP(host) || (!options.lookup && ((self._host = host), 4));`,
    ],
    ["Server.prototype.listen = function(...args) {", "$& internalBinding('tcp_wrap').refuseServer();"],
    // Writing to a server that has hung up fails the call, but is no crash.
    [/\{ code: 'EPIPE' \},\s+\);/, "$& __realm.markExpected(er);"],
  ],
  tls: [
    ["internalBinding('crypto')", "internalBinding('tls')"],
    ["startLoadingCertificatesOffThread();", ""],
    ["getOptionValue('--tls-cipher-list')", "internalBinding('constants').crypto.defaultCoreCipherList"],
  ],
  "internal/deps/undici/undici": [
    [/require\("node:/g, 'require("'],
    // A connection that has `headers` is one for the web, which the user's proxy applies to.
    ["const options = { path: socketPath,", "$& headers: {},"],
  ],
  // The table of constants is JSON, which has no Infinity.
  zlib: [["internalBinding('constants').zlib", "Object.freeze({ __proto__: null, ...$&, Z_MAX_CHUNK: Infinity })"]],
};
