// Keeps a secret that a plugin gave its program out of the files that the program saves.
import { createReadStream } from "node:fs";
import { relative } from "node:path";
import { denied } from "../../../base/errors.ts";
import { entryAt } from "../../../base/files.ts";
import { LeakCheck } from "../../effects/secrets/leaks.ts";
import type { Change } from "./diff.ts";

async function holdsSecret(file: string, name: string, secrets: Map<string, string>): Promise<boolean> {
  if (!entryAt(file)?.isFile()) return false;
  const leaks = new LeakCheck([name], secrets);
  for await (const chunk of createReadStream(file)) if (leaks.findInStream(file, chunk)) return true;
  return false;
}

/** Throws if a change puts one of the secrets in a file, or in a file's name, that didn't hold it before. */
export async function requireNoSecret(changes: Change[], root: string, held: [string, string][]): Promise<void> {
  const secrets = new Map(held);
  for (const name of secrets.keys()) {
    const inNames = new LeakCheck([name], secrets);
    for (const { real, source } of changes) {
      if (!source) continue;
      const path = relative(root, real);
      const isInName = !entryAt(real) && inNames.find(Buffer.from(path)) !== undefined;
      if (!isInName && (!(await holdsSecret(source, name, secrets)) || (await holdsSecret(real, name, secrets))))
        continue;
      throw denied(
        `The program wrote the value of the secret ${name} to ${path}, so rho saved none of its files.`,
        "Have it leave the value out, or write that file to $TMPDIR. If the value is a common word that is there by chance, a person should choose a stronger one.",
      );
    }
  }
}
