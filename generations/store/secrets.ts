import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Draft } from "../../base/atomic-write.ts";
import { syncFolder } from "../../base/durable.ts";
import { errorCode, RhoError } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import { toStateError } from "../../base/sqlite/database.ts";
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
    // Any other error is replaced below, since the parser's message would quote the file.
    if (errorCode(error) === "ENOENT") return new Map();
  }
  const entries = isObject(untrusted) ? Object.entries(untrusted) : undefined;
  if (entries?.every(([, value]) => typeof value === "string")) return new Map(entries as [string, string][]);
  throw new RhoError("corrupt", {
    problem: `${file} can't be read as names and values in JSON.`,
    remedy: "Delete it, and set each secret again with `rho secret set NAME`.",
  });
}

/**
 * Changes the secrets, runs `alongside` in a transaction, and returns its result. The file is replaced only after that
 * transaction has committed, so a full disk changes nothing.
 */
export async function changeSecrets<T>(
  store: { folder: string; locks: Locks; change<R>(work: () => R): Promise<R> },
  change: (secrets: Map<string, string>) => void,
  alongside?: () => T,
): Promise<T | undefined> {
  const file = join(store.folder, SECRETS_FILE);
  using _lock = await store.locks.take("secrets");
  const secrets = readSecrets(store.folder);
  change(secrets);
  const sorted = Object.fromEntries([...secrets].sort(([a], [b]) => byName(a, b)));
  try {
    using draft = new Draft(file, `${file}.new`);
    writeFileSync(draft.path, JSON.stringify(sorted), { mode: 0o600, flush: true });
    const result = await store.change(() => alongside?.());
    draft.commit();
    syncFolder(store.folder);
    // Another process may have read the old file since the commit, so a second revision makes it read again.
    await store.change(() => undefined).catch(() => undefined);
    return result;
  } catch (error) {
    throw toStateError(error, file);
  }
}
