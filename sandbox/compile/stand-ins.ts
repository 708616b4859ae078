// Code that a bundle gets in place of what its packages expect of Node. It runs in the guest, and grants nothing.

/** Node modules that only packages may import. Packages use little of each, and that part needs no effect. */
export const SUBSTITUTES: ReadonlyMap<string, string> = new Map([
  ["constants", 'module.exports = { ...__rho.require("node:fs").constants };'],
  ["module", "exports.createRequire = () => __rho.require;"],
  ["tty", "exports.isatty = () => false;"],
]);

const throwing = (message: string): string =>
  `throw Object.assign(new Error(${JSON.stringify(message)}), { code: "MODULE_NOT_FOUND" });`;

/** A module that fails when it is imported, as one that isn't installed does. */
export const absentModule = (message: string): string => `module.exports = {}; ${throwing(message)}`;

/**
 * The source of a module that imports without error, but whose members throw when called or read from. The proxy is the
 * module's prototype, because esbuild's `import` wrapper copies fields, which would lose a proxy's traps.
 */
export const unusableModule = (message: string): string => `
function fail() { ${throwing(message)} }
const isProbe = (key) => typeof key === "symbol" || key === "then" || key === "__esModule";
const member = () => new Proxy(function () { fail(); }, { get: (it, key) => (key in it || isProbe(key) ? it[key] : fail()) });
module.exports = Object.create(new Proxy({}, { get: (it, key) => (key in it || isProbe(key) ? it[key] : member()) }));`;

/** Makes a guest look like Node to packages bundled for Node. `__dirname` is /dev/null, so it leads to no file. */
export const NODE_SHIMS = {
  // The braces keep this `process` from clashing with a package's top-level variable, which esbuild wouldn't rename.
  prelude:
    "{ const { process } = globalThis; process.versions.node = process.version.slice(1); delete process.browser; }",
  define: {
    __dirname: '"/dev/null"',
    __filename: '"/dev/null/bundle.js"',
    "import.meta": '{ "url": "file:///dev/null/bundle.js", "dirname": "/dev/null", "filename": "/dev/null/bundle.js" }',
  },
} as const;
