import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Draft } from "../../base/atomic-write.ts";
import { syncFolder } from "../../base/durable.ts";
import { errorCode, RhoError } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import { explain } from "../../base/sqlite/database.ts";
import type { Locks } from "../../base/sqlite/locks.ts";
import { byName } from "../../base/text.ts";

// Secrets have a file of their own, so that the database, and any copy of it, holds none.
const SECRETS_FILE = "secrets.json";

export function readSecrets(folder: string): Map<string, string> {
  const file = join(folder, SECRETS_FILE);
  let untrusted: unknown;
  try {
    untrusted = JSON.parse(new TextDecoder().decode(readFileSync(file)));
  } catch (error) {
    if (errorCode(error) === "ENOENT") return new Map(); // The parser's message would quote the file, so none is passed on.
  }
  const entries = isObject(untrusted) ? Object.entries(untrusted) : undefined;
  if (entries?.every(([, value]) => typeof value === "string")) return new Map(entries as [string, string][]);
  throw new RhoError("corrupt", {
    problem: `${file} can't be read as names and values in JSON.`,
    remedy: "Delete it, and set each secret again with `rho secret set NAME`.",
  });
}

/**
 * Changes the secrets, with `alongside` in a transaction. The file is swapped only once that has committed, so a
 * full disk changes nothing.
 */
export async function changeSecrets(
  store: { folder: string; locks: Locks; change(work: () => void): Promise<void> },
  change: (secrets: Map<string, string>) => void,
  alongside: () => void = () => undefined,
): Promise<void> {
  const file = join(store.folder, SECRETS_FILE);
  using _lock = await store.locks.take("secrets");
  const secrets = readSecrets(store.folder);
  change(secrets);
  const sorted = Object.fromEntries([...secrets].sort(([a], [b]) => byName(a, b)));
  try {
    using draft = new Draft(file, `${file}.new`);
    writeFileSync(draft.path, JSON.stringify(sorted), { mode: 0o600, flush: true });
    await store.change(alongside);
    draft.commit();
    syncFolder(store.folder);
  } catch (error) {
    throw explain(error, file);
  }
  // For a process that looked between the commit and the swap. The change stands, even if this can't be written.
  await store.change(() => undefined).catch(() => undefined);
}
