// The globals and modules that a guest has besides ECMAScript and Intl. Each comes from a library: a file in lib/,
// or, if it is named "node/ID" and lib/ has no such file, Node's own module of that id (see scripts/node-sources/).
// The compiler reads these tables too, and reports a plugin's use of anything that is missing from them.

/** Maps each library to those of its exports that are globals. */
export const GLOBALS: Readonly<Record<string, string[]>> = {
  console: ["console"],
  process: ["process"],
  buffer: ["Buffer"],
  codec: ["atob", "btoa"],
  encoding: ["TextEncoder", "TextDecoder", "TextEncoderStream", "TextDecoderStream"],
  url: ["URL", "URLSearchParams"],
  "url-pattern": ["URLPattern"],
  fetch: ["fetch", "Headers", "Request", "Response"],
  blob: ["Blob", "File"],
  "form-data": ["FormData"],
  dom: ["AbortController", "AbortSignal", "CustomEvent", "DOMException", "Event", "EventTarget"],
  clone: ["structuredClone"],
  "web-crypto": ["crypto", "CryptoKey"],
  compression: ["CompressionStream", "DecompressionStream"],
  "web-streams": [
    "ByteLengthQueuingStrategy",
    "CountQueuingStrategy",
    "ReadableByteStreamController",
    "ReadableStream",
    "ReadableStreamBYOBReader",
    "ReadableStreamBYOBRequest",
    "ReadableStreamDefaultController",
    "ReadableStreamDefaultReader",
    "TransformStream",
    "TransformStreamDefaultController",
    "WritableStream",
    "WritableStreamDefaultController",
    "WritableStreamDefaultWriter",
  ],
  "perf-hooks": ["performance"],
  navigator: ["navigator"],
};

/** Maps each Node module to its library. The module is the library's default export, or else all its exports. */
export const MODULES: Readonly<Record<string, string>> = {
  assert: "assert",
  "assert/strict": "assert-strict",
  buffer: "buffer",
  console: "console",
  crypto: "crypto",
  events: "events",
  fs: "fs",
  "fs/promises": "fs-promises",
  os: "os",
  path: "node/path",
  "path/posix": "node/path/posix",
  "path/win32": "node/path/win32",
  perf_hooks: "perf-hooks",
  process: "process",
  querystring: "querystring",
  readline: "readline",
  "readline/promises": "readline",
  stream: "stream",
  "stream/consumers": "stream-consumers",
  "stream/promises": "stream-promises",
  "stream/web": "stream-web",
  string_decoder: "string-decoder",
  timers: "timers",
  "timers/promises": "timers-promises",
  url: "node-url",
  util: "util",
  "util/types": "util-types",
  zlib: "zlib",
};

/** V8 has these, but they could allocate past the memory limit, or run a plugin's code after its call has ended. */
export const REMOVED_GLOBALS: readonly string[] = [
  "SharedArrayBuffer",
  "Atomics",
  "FinalizationRegistry",
  "WebAssembly",
];
