// The globals and modules that a guest has besides ECMAScript and Intl. Each comes from a library: a file in lib/,
// or, if it is named "node/ID" and lib/ has no such file, Node's own module of that id (see scripts/node-sources/).
// The compiler reads these tables too, and reports a plugin's use of anything that is missing from them.

/** Maps each library to those of its exports that are globals. */
export const GLOBALS: Readonly<Record<string, string[]>> = {
  console: ["console"],
  process: ["process"],
  "node/buffer": ["Buffer", "atob", "btoa", "Blob", "File"],
  "node/internal/encoding": ["TextEncoder", "TextDecoder"],
  "node/internal/url": ["URL", "URLSearchParams"],
  "url-pattern": ["URLPattern"],
  fetch: ["fetch", "Headers", "Request", "Response"],
  "form-data": ["FormData"],
  "node/internal/abort_controller": ["AbortController", "AbortSignal"],
  "node/internal/event_target": ["CustomEvent", "Event", "EventTarget"],
  "node/internal/per_context/domexception": ["DOMException"],
  clone: ["structuredClone"],
  "web-crypto": ["crypto", "CryptoKey"],
  compression: ["CompressionStream", "DecompressionStream"],
  "node/internal/webstreams/readablestream": [
    "ReadableByteStreamController",
    "ReadableStream",
    "ReadableStreamBYOBReader",
    "ReadableStreamBYOBRequest",
    "ReadableStreamDefaultController",
    "ReadableStreamDefaultReader",
  ],
  "node/internal/webstreams/writablestream": [
    "WritableStream",
    "WritableStreamDefaultController",
    "WritableStreamDefaultWriter",
  ],
  "node/internal/webstreams/transformstream": ["TransformStream", "TransformStreamDefaultController"],
  "node/internal/webstreams/queuingstrategies": ["ByteLengthQueuingStrategy", "CountQueuingStrategy"],
  "node/internal/webstreams/encoding": ["TextEncoderStream", "TextDecoderStream"],
  "perf-hooks": ["performance"],
  navigator: ["navigator"],
};

/** Maps each Node module to its library. The module is the library's default export, or else all its exports. */
export const MODULES: Readonly<Record<string, string>> = {
  assert: "node/assert",
  "assert/strict": "node/assert/strict",
  buffer: "node/buffer",
  console: "console",
  crypto: "crypto",
  diagnostics_channel: "node/diagnostics_channel",
  events: "node/events",
  fs: "fs",
  "fs/promises": "fs-promises",
  module: "module",
  os: "os",
  path: "node/path",
  "path/posix": "node/path/posix",
  "path/win32": "node/path/win32",
  perf_hooks: "perf-hooks",
  process: "process",
  punycode: "node/punycode",
  querystring: "node/querystring",
  readline: "node/readline",
  "readline/promises": "node/readline/promises",
  stream: "node/stream",
  "stream/consumers": "node/stream/consumers",
  "stream/promises": "node/stream/promises",
  "stream/web": "node/stream/web",
  string_decoder: "node/string_decoder",
  sys: "node/util",
  timers: "timers",
  "timers/promises": "timers-promises",
  url: "node/url",
  util: "node/util",
  "util/types": "node/util/types",
  zlib: "zlib",
};

/** V8 has these, but they could allocate past the memory limit, or run a plugin's code after its call has ended. */
export const REMOVED_GLOBALS: readonly string[] = [
  "SharedArrayBuffer",
  "Atomics",
  "FinalizationRegistry",
  "WebAssembly",
];
