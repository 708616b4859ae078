// Keeps each test file away from the developer's own settings, state and keys, and from the file before it.
import { mkdtempSync, rmSync } from "node:fs";
import { flushCompileCache } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, vi } from "vitest";
import { Services } from "../../sandbox/compile/services.ts";
import { descendants, isRunning, procFile } from "../support/processes.ts";
import { LAZY_GO } from "../support/scratch.ts";

for (const name of Object.keys(process.env)) {
  if (/^(RHO|ANTHROPIC|OPENAI|AWS|AZURE|GOOGLE|GCLOUD|CLOUDFLARE)_|_API_KEY$|^HF_TOKEN$/.test(name))
    delete process.env[name];
}

// That cache is for this process, which vitest kills. What a test starts must run as it does for a user.
delete process.env.NODE_COMPILE_CACHE;
afterAll(() => flushCompileCache());

// pi sends through the global fetch, to addresses of its own. No slip in a test may reach a real provider.
const send = globalThis.fetch;
globalThis.fetch = (input, init) => {
  const host = URL.parse(input instanceof Request ? input.url : input)?.hostname;
  if (!host || /^(localhost|127\.[\d.]+|\[::1\])$/.test(host)) return send(input, init);
  return Promise.reject(new Error(`A test may reach only loopback, not ${host}.`));
};

Object.assign(process.env, LAZY_GO);

const scratch = mkdtempSync(join(tmpdir(), "rho-test-"));
process.env.RHO_HOME = join(scratch, "home");
process.env.RHO_CACHE = join(scratch, "cache");
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

// A file's tests share one type checker, as the compilers of one process do.
const services = new Services();

afterAll(async () => {
  await services[Symbol.asyncDispose]();
  vi.useRealTimers();
  vi.unstubAllEnvs();
  vi.unstubAllGlobals();
  const left = () =>
    descendants()
      .filter(isRunning)
      .map((pid) => procFile(pid, "cmdline"));
  await vi.waitFor(() => expect(left(), "processes that this file left running").toEqual([]), { timeout: 20_000 });
});
