// Copies Node's own JavaScript modules out of the running binary, as guest libraries named "node/ID".
import crypto from "node:crypto";
import fs from "node:fs";
import http2 from "node:http2";
import os from "node:os";
import perfHooks from "node:perf_hooks";
import { getSystemErrorMap } from "node:util";
import { runInNewContext } from "node:vm";
import zlib from "node:zlib";
import { rewriteModule } from "./rewrite.js";

/** Node's modules name these only on paths that a guest never takes. Following them would pull in most of Node. */
const LEFT_OUT = /^internal\/(process|modules|source_map|deps|crypto|worker|tty|test_runner)\b/;

/** @type {Record<string, string>} */
const SOURCES = Reflect.get(process, "binding")("natives");

/** @type {(object: object) => object} */
const withHiddenFields = (object) =>
  Object.fromEntries(Object.getOwnPropertyNames(object).map((name) => [name, Reflect.get(object, name)]));

/** @returns {Record<string, unknown>} The libraries that hold only data. */
const createTables = () => ({
  "node/bindings/constants": { os: os.constants, fs: fs.constants, crypto: crypto.constants, zlib: zlib.constants },
  "node/system-errors": { errors: [...getSystemErrorMap()] },
  "node/versions": { versions: process.versions },
  "node/language-globals": { names: runInNewContext("Object.getOwnPropertyNames(globalThis)") },
  "node/http2-tables": { constants: http2.constants, settings: http2.getDefaultSettings() },
  "node/performance-tables": { constants: withHiddenFields(perfHooks.constants) },
});

/**
 * @param {string} name
 * @returns {string} a library that throws when it is loaded
 */
function createStub(name) {
  const message = JSON.stringify(`This needs Node's ${name.slice("node/".length)}, which plugins don't have.`);
  return `throw Object.assign(new Error(${message}), { code: "ERR_FEATURE_UNAVAILABLE_ON_PLATFORM" });`;
}

/**
 * Returns the code of the wanted libraries, and of the internal modules that they may load. A public module that they
 * import, such as "fs", is whichever library the manifest names for it.
 * @param {string[]} wanted
 * @param {Map<string, string[]>} own the libraries in lib/, which replace Node's of the same name, and their exports
 * @returns {Promise<Map<string, string>>}
 */
export async function extractNodeLibraries(wanted, own) {
  const tables = Object.entries(createTables());
  const libraries = new Map(tables.map(([name, data]) => [name, `module.exports = ${JSON.stringify(data)};`]));
  /** @type {(name: string, isWanted?: boolean) => Promise<void>} */
  const add = async (name, isWanted = false) => {
    if (own.has(name) || libraries.has(name)) return;
    const id = name.slice("node/".length);
    const source = SOURCES[id];
    if (isWanted && !source) throw new Error(`Neither Node nor sandbox/guest/lib/ has the library ${name}.`);
    libraries.set(name, createStub(name));
    if (!source || (LEFT_OUT.test(id) && !isWanted)) return;
    const { code, modules, bindings } = await rewriteModule(id, source, own.get("node/realm") ?? []);
    libraries.set(name, code);
    const ids = [
      ...modules.filter((module) => /^(internal\/|_)/.test(module)),
      ...bindings.map((b) => `bindings/${b}`),
    ];
    await Promise.all(ids.map((next) => add(`node/${next}`)));
  };
  await Promise.all(wanted.map((name) => add(name, true)));
  return libraries;
}
