import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

/** The type checker and esbuild are Go programs. A test's are short-lived, and would spend a third of that on garbage. */
export const LAZY_GO = { GOGC: "off", GOMEMLIMIT: "1GiB" };

/** For a process that loads rho's source, which it would otherwise strip and compile each time. */
export const COMPILE_CACHE = { NODE_COMPILE_CACHE: join(import.meta.dirname, "../../node_modules/.cache/tests") };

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
  const env = { PATH: process.env.PATH, HOME: base, RHO_HOME: home, RHO_CACHE: join(base, "cache"), ...LAZY_GO };
  return { base, root, home, plugins, env, [Symbol.dispose]: () => rmSync(base, { recursive: true, force: true }) };
}
