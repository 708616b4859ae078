import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { codeOf, RhoError } from "../../kernel/errors.ts";
import { byName } from "../../sandbox/build.ts";
import { isObject } from "../../sandbox/validate.ts";

// Secrets have a file of their own, so that the database, and any copy of it, holds none.
export const SECRETS_FILE = "secrets.json";

export function readSecrets(folder: string): Map<string, string> {
  const file = join(folder, SECRETS_FILE);
  let untrusted: unknown;
  try {
    untrusted = JSON.parse(new TextDecoder().decode(readFileSync(file)));
  } catch (error) {
    if (codeOf(error) === "ENOENT") return new Map(); // The parser's message would quote the file, so none is passed on.
  }
  const entries = isObject(untrusted) ? Object.entries(untrusted) : undefined;
  if (entries?.every(([, value]) => typeof value === "string")) return new Map(entries as [string, string][]);
  throw new RhoError("corrupt", {
    problem: `${file} can't be read as names and values in JSON.`,
    remedy: "Delete it, and set each secret again with `rho secret set NAME`.",
  });
}

/** Inside a transaction, which keeps other processes out and tells them of the change. */
export function writeSecrets(folder: string, secrets: ReadonlyMap<string, string>): void {
  const file = join(folder, SECRETS_FILE);
  const sorted = Object.fromEntries([...secrets].sort(([a], [b]) => byName(a, b)));
  writeFileSync(`${file}.new`, JSON.stringify(sorted), { mode: 0o600, flush: true });
  renameSync(`${file}.new`, file);
}
