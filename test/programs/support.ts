import { chmodSync } from "node:fs";
import { join } from "node:path";
import { writeFiles } from "../support/scratch.ts";

export const IMPORTS = `import cp from "node:child_process"; import fs from "node:fs"; import os from "node:os";
import { once } from "node:events";`;

/** Installs a plugin with these permissions, whose tool runs a snippet: the body of an async function. */
export async function installRunner(rho, permissions, limits = { timeoutMs: 50_000 }) {
  const body = `const AsyncFunction: any = (async () => {}).constructor;
    return new AsyncFunction("cp", "fs", "os", "once", "call", input.code)(cp, fs, os, once, call);`;
  const fields = `permissions: ${JSON.stringify(permissions)}, limits: ${JSON.stringify(limits)},`;
  await rho.install("runner", body, { top: IMPORTS, fields });
  return (code) => rho.call("runner", { code });
}

export function writePrograms(folder, scripts) {
  writeFiles(folder, scripts);
  for (const path of Object.keys(scripts)) chmodSync(join(folder, path), 0o755);
}
