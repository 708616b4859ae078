import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

export function writeFiles(folder: string, files: Record<string, string | Uint8Array>) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
}

/** A project and a home of their own, and an environment with nothing of the user's in it. */
export function scratch(files: Record<string, string | Uint8Array> = {}, projectName = "project") {
  const base = realpathSync(mkdtempSync(join(tmpdir(), "rho-test-")));
  const root = join(base, projectName);
  const home = join(base, "home");
  const plugins = join(root, ".rho/plugins");
  mkdirSync(plugins, { recursive: true });
  writeFiles(root, files);
  const env = { PATH: process.env.PATH, HOME: base, RHO_HOME: home, RHO_CACHE: join(base, "cache") };
  return { base, root, home, plugins, env, [Symbol.dispose]: () => rmSync(base, { recursive: true, force: true }) };
}
