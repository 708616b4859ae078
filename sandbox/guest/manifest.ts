// What a guest has besides ECMAScript and Intl. Each value names a file in lib/, which loads on first use.
// The static check reads the same tables, so what is missing here is named when a plugin is proposed.

/** Global name to the library that exports it under that name. */
export const GLOBALS: Readonly<Record<string, string>> = {
  console: "console",
  TextEncoder: "encoding",
  TextDecoder: "encoding",
};

/** Node module, without `node:`, to its library. The library's default export is the module. */
export const MODULES: Readonly<Record<string, string>> = {};

/** Globals that the guest's core defines by itself. */
export const CORE_GLOBALS: readonly string[] = [
  "setTimeout",
  "setInterval",
  "setImmediate",
  "clearTimeout",
  "clearInterval",
  "clearImmediate",
  "queueMicrotask",
  "global",
  "self",
];

/** V8 has these, but they allocate past the memory limit or run code outside a call. */
export const REMOVED_GLOBALS: readonly string[] = [
  "SharedArrayBuffer",
  "Atomics",
  "FinalizationRegistry",
  "WebAssembly",
];
