import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../../scripts/fresh.js";
import { scratchFolder } from "../setup/files.ts";

const check = (files) =>
  spawnSync(process.execPath, [join(ROOT, "scripts/check-imports.js"), scratchFolder(files)], { encoding: "utf8" });

test("imports that follow the layout pass, as does text that only looks like an import", () => {
  const { status, stdout, stderr } = check({
    "kernel/a.ts": 'import "./b.ts"; // import "node:fs"\nconst guide = `import x from "isolated-vm"`;',
    "sandbox/worker/a.ts": 'import type Ivm from "isolated-vm"; import "../../kernel/a.ts"; import "node:fs";',
    "sandbox/pool/a.ts": 'import "../../bin/locate.js";',
    "agent/a.ts": 'import "@earendil-works/pi-ai/compat"; import "../kernel/a.ts";',
    "capabilities/a.ts": 'import "../agent/a.ts"; import "../generations/a.ts";',
    "frontends/cli/a.ts":
      'import "../../app/a.ts"; import "../../kernel/a.ts"; import "../shared/a.ts"; import "diff";',
    "frontends/main.ts": 'import "./cli/a.ts"; await import("./mcp/a.ts");',
    "plugins/a.ts": 'import "rho:plugin";',
  });
  expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
  expect(stdout).toContain("8 files");
});

test("each violation fails the check, whatever form the import takes", () => {
  const files = {
    "kernel/node.ts": 'import "node:fs";',
    "kernel/package.ts": 'import type { Static } from "typebox";',
    "kernel/upward.ts": 'export * from "../sandbox/a.ts";',
    "sandbox/dynamic.ts": 'await import("../generations/a.ts");',
    "sandbox/pool/addon.ts": 'const ivm = require("isolated-vm");',
    "sandbox/workers.ts": 'type Isolate = import("isolated-vm").Isolate;',
    "lockfile/test.ts": 'import "../test/helper.ts";',
    "generations/self.ts": 'import "rho-runtime";',
    "agent/sandbox.ts": 'import type { A } from "../sandbox/a.ts";',
    "agent/lockfile.ts": 'export type { A } from "../lockfile/a.ts";',
    "agent/generations.js": '/** @type {import("../generations/a.ts").A} */\nexport let a;',
    "capabilities/pi.ts": 'import type { Model } from "@earendil-works/pi-ai/compat";',
    "app/pi.ts": 'import "@earendil-works/pi-ai";',
    "app/launcher.ts": 'import "../bin/node.js";',
    "frontends/cli/skip.ts": 'import "../../app/../generations/a.ts";',
    "frontends/tui/other.ts": 'import type { A } from "../cli/a.ts";',
    "frontends/cli/lazy.ts": 'await import("../mcp/a.ts");',
    "frontends/shared/back.ts": 'import "../cli/a.ts";',
    "frontends/mcp/entry.ts": 'import "../main.ts";',
    "base/upward.ts": 'import "../kernel/a.ts";',
    "bin/dependency.js": 'import "semver";',
    "plugins/host.ts": 'import "../kernel/a.ts";',
  };
  const { status, stderr } = check(files);
  expect(status).toBe(1);
  expect(stderr.match(/^[^:\n]+/gm)?.sort()).toEqual(Object.keys(files).sort());
});

test("a violation names its line and the rule", () => {
  expect(check({ "agent/a.ts": '\n\nimport "../sandbox/a.ts";' }).stderr).toBe(
    'agent/a.ts:3: imports "../sandbox/a.ts", but agent/ may import only from base/, kernel/, agent/.\n',
  );
});

test.each([
  'import "./a.ts";',
  'import type { A } from "./a.ts";',
  'export type { A } from "./a.ts";',
  'type A = import("./a.ts").A;',
  'await import("./a.ts");',
])("a cycle that is closed by %s fails the check, which shows its path", (closing) => {
  const { status, stderr } = check({
    "app/a.ts": 'import "./b.ts";',
    "app/b.ts": 'import "./c.ts";',
    "app/c.ts": closing,
  });
  expect(status).toBe(1);
  expect(stderr).toContain("app/a.ts -> app/b.ts -> app/c.ts -> app/a.ts");
});

test("two paths to one file are no cycle", () => {
  const files = { "app/a.ts": 'import "./b.ts"; import "./c.ts";', "app/b.ts": 'import "./c.ts";', "app/c.ts": "" };
  expect(check(files).status).toBe(0);
});

test("a folder with no source does not pass", () => {
  expect(check({}).status).toBe(1);
});
