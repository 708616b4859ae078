// Loads a package at its first use, for synchronous code that can't await `import()`. Most commands never use these.
// The file is CommonJS because `require` is both synchronous and something that the bundler can follow.

/** @returns {typeof import("pino")} */
exports.loadPino = () => require("pino");

/** @returns {typeof import("semver")} */
exports.loadSemver = () => require("semver");

/** @returns {typeof import("get-tsconfig")} */
exports.loadGetTsconfig = () => require("get-tsconfig");
