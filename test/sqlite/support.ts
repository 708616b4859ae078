// Plugins that run whatever code a test sends them, so that many cases share one proposal.
import { createHash } from "node:crypto";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { plugin, start, startRho } from "../support/rho.ts";

/** What a snippet has in scope, besides `call` and `input`. */
export const HELPERS = `
const { DatabaseSync, backup, constants } = sqlite;
const open = (...args) => new DatabaseSync(...args);
const attempt = (work) => {
  try { return work(); } catch ({ name, code, errcode, errstr, message }) { return { name, code, errcode, errstr, message }; }
};
const column = (db, sql) => db.prepare(sql).all().map((row) => Object.values(row)[0]);
`;

const TOP = `import * as sqlite from "node:sqlite";
import fs from "node:fs";
import os from "node:os";
const AsyncFunction = (async () => {}).constructor as FunctionConstructor;`;
const BODY = `return new AsyncFunction("sqlite", "fs", "os", "call", "input", "ToolError", input.code)(sqlite, fs, os, call, input, ToolError);`;

export const runner = (name, fields) => plugin(name, BODY, { top: TOP, fields });

/** `plugins` maps each plugin's name to the source of its `permissions` and `limits`. */
export async function startRunners(plugins: Record<string, string>) {
  const rho = await startRho({ "data/.keep": "" });
  for (const [name, fields] of Object.entries(plugins)) rho.save(`${name}.ts`, runner(name, fields));
  await rho.approveAll();
  const attempt = (name, code, input = {}) => rho.call(name, { ...input, code: HELPERS + code });
  const at = (path) => join(rho.root, path);
  return {
    ...rho,
    at,
    attempt,
    async run(name, code, input = {}) {
      const result = await attempt(name, code, input);
      if (!result.ok) throw new Error(`${result.error.code}: ${result.error.message}`);
      return result.output;
    },
    /** The folder itself stays, since a new one would take new database processes. */
    emptyData() {
      for (const name of readdirSync(at("data"))) rmSync(at(`data/${name}`), { recursive: true });
    },
    create(path, sql = NOTES) {
      using db = new DatabaseSync(at(path));
      db.exec(`pragma synchronous = off; ${sql}`);
    },
    read(path, sql = "select text from notes") {
      using db = new DatabaseSync(at(path), { timeout: 10_000 });
      return db
        .prepare(sql)
        .all()
        .map((row) => Object.values(row)[0]);
    },
    /** Each file of a folder, with a hash of its bytes. */
    list: (folder) =>
      readdirSync(at(folder), { withFileTypes: true })
        .filter((entry) => entry.isFile())
        .map(
          ({ name }) =>
            `${name} ${createHash("sha1")
              .update(readFileSync(join(at(folder), name)))
              .digest("hex")}`,
        ),
  };
}

export const NOTES = "create table notes(text); insert into notes values ('first');";
export const WAL_NOTES = `pragma journal_mode = wal; ${NOTES}`;

/** Another program, which has the database open as `db` until it is disposed of. */
export async function startProgram(path, code = "") {
  const source = `const { DatabaseSync } = require("node:sqlite");
    const db = new DatabaseSync(process.argv[1], { timeout: 20000 });
    db.exec("pragma synchronous = off; select * from sqlite_schema"); ${code};
    console.log("ready"); setInterval(() => {}, 1000);`;
  const program = start([process.execPath, "--no-warnings", "-e", source, path], { cwd: "/", env: {} });
  await program.sees("ready");
  return program;
}
