// Chooses the files of Node's test suite to run. The rule looks only at a file's name, its text and plain Node.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";

export interface NodeTest {
  name: string;
  group: string;
  source: string;
}

export const GROUPS: Record<string, RegExp> = {
  stream: /^test-(stream|webstream|whatwg-(webstreams|(readable|writable|transform)(byte)?stream))/,
  buffer: /^test-buffer/,
  events: /^test-(event-|events-|eventemitter|eventtarget|whatwg-events)/,
  URL: /^test-(url|whatwg-url)/,
  zlib: /^test-zlib/,
  "crypto, Web Crypto": /^test-(crypto|webcrypto)/,
  "path, querystring, util, string_decoder": /^test-(path|querystring|util|string-decoder|whatwg-encoding)/,
};

/** Tests use these to start another Node or a server, which is no part of the groups above. */
const STARTS_SOMETHING = /^(node:)?(child_process|cluster|worker_threads|inspector|repl|net|tls|dgram|dns|http)/;
/** harness.cjs has stand-ins for these. */
const HELPERS = /^\.\.\/common(\/|\/index(\.js)?|\/crypto)?$/;
const TIMEOUT_MS = 20_000;

export const HARNESS: string = readFileSync(join(import.meta.dirname, "harness.cjs"), "utf8");

function needsOnlyPublicModules(source: string): boolean {
  if (/^\/\/ Flags:|process\.binding\(/m.test(source)) return false;
  return Array.from(source.matchAll(/\brequire\((?:['"]([^'"]+)['"]\))?/g)).every(
    ([, id = ""]) => HELPERS.test(id) || (isBuiltin(id) && !STARTS_SOMETHING.test(id)),
  );
}

function passesInNode({ source }: NodeTest): boolean {
  const script = `${HARNESS}
    runTest(require("fs").readFileSync(0, "utf8"), require).then(() => process.reallyExit(42));`;
  const options = { input: source, env: {}, cwd: tmpdir(), timeout: TIMEOUT_MS, stdio: ["pipe", "ignore", "ignore"] };
  // A scope of its own, so that the harness leaves no globals.
  return spawnSync(process.execPath, ["--eval", `{${script}}`], options as object).status === 42;
}

/** Whether a file passes in plain Node is kept in the system's temporary folder, because finding out takes minutes. */
export function selectTests(checkout: string, filter: RegExp): NodeTest[] {
  const folder = join(checkout, "test/parallel");
  const cacheFile = join(tmpdir(), `rho-node-tests-${process.version}.json`);
  const verdicts: Record<string, boolean> = existsSync(cacheFile) ? JSON.parse(readFileSync(cacheFile, "utf8")) : {};
  const selected = readdirSync(folder).flatMap((name) => {
    const group = Object.keys(GROUPS).find((key) => GROUPS[key]?.test(name));
    if (!group || !name.endsWith(".js") || !filter.test(name)) return [];
    const test = { name, group, source: readFileSync(join(folder, name), "utf8") };
    if (!needsOnlyPublicModules(test.source)) return [];
    const key = createHash("sha256").update(HARNESS).update(test.source).digest("hex");
    verdicts[key] ??= passesInNode(test);
    return verdicts[key] ? [test] : [];
  });
  writeFileSync(cacheFile, JSON.stringify(verdicts));
  return selected;
}
