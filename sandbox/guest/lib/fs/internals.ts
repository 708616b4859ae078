// Lets the other libraries of `node:fs` share its state. Importing from this folder would give each a copy of its own.

export const INTERNALS: unique symbol = Symbol.for("rho.fs.internals");

export const loadInternals = <Internals>(): Internals => require("node:fs")[INTERNALS];
