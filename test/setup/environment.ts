// Keeps each test file away from the developer's own settings, state and keys.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";

for (const name of Object.keys(process.env)) {
  if (/^(RHO|ANTHROPIC|OPENAI)_|_API_KEY$/.test(name)) delete process.env[name];
}

const scratch = mkdtempSync(join(tmpdir(), "rho-test-"));
process.env.RHO_HOME = join(scratch, "home");
process.env.RHO_CACHE = join(scratch, "cache");
afterAll(() => rmSync(scratch, { recursive: true, force: true }));
