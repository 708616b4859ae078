import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { writeFiles } from "../support/scratch.ts";
import { gitIn, startProject } from "./support.ts";

const KEYS = [".aws/credentials", ".env", ".npmrc", "api/.ENV.local", "node_modules/a/.netrc", "vault/production"];
const OTHERS = [".env.example", "py/.env/lib/a.py"];
const FIND = "grep -rl planted . 2>/dev/null | cut -c3- | LC_ALL=C sort";
const lines = (names) => `${names.toSorted().join("\n")}\n`;

test("a program reads a file of keys only if `read` names it", async () => {
  using at = startProject(Object.fromEntries([...KEYS, ...OTHERS].map((name) => [name, "key=planted\n"])));
  symlinkSync("vault/production", join(at.root, ".envrc"));
  const found = async (options) => (await at.sh(FIND, options)).stdout;
  expect(await found({})).toBe(lines(OTHERS));
  expect(await found({ read: ["**"], write: ["api/**"] })).toBe(lines(OTHERS));
  expect(await found({ read: [".env*", ".aws/*"] })).toBe(
    lines([...OTHERS, ".env", ".aws/credentials", "vault/production"]),
  );
  expect(await at.exec("cat", [".env"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("permissions.read"),
  });
});

test("it can't move, link or overwrite one either", async () => {
  using at = startProject({ "api/.env": "key=planted\n", ".ssh/id": "planted" });
  const attempts = ["mv api/.env a", "ln api/.env b", "cp api/.env c", "mv api d", "echo > api/.env", "echo > .ssh/id"];
  const script = attempts.map((one) => `(${one}) 2>/dev/null && echo '${one}'`).join("; ");
  expect((await at.sh(`${script}; ${FIND}`, { write: ["**"] })).stdout).toBe("");
  expect([at.read("api/.env"), at.read(".ssh/id")]).toEqual(["key=planted\n", "planted"]);
});

test("git works without the tokens of its configuration, and takes no closed file for changed", async () => {
  using at = startProject({ ".env.test": "a=1\n", ".npmrc": "package-lock=false\n", "a.txt": "one\n" });
  const git = gitIn(at);
  git("init");
  git("add", "-A");
  git("commit", "-m", "First");
  git("branch", "config");
  git("remote", "add", "origin", "https://me:planted@example.com/a.git");
  git("config", "http.https://example.com/.extraHeader", "Authorization: planted");
  git("worktree", "add", "../other");
  writeFiles(at.root, { "a.txt": "two\n" });
  const script = `grep -r planted "$(git rev-parse --git-common-dir)"; git remote get-url origin; cat .npmrc
    git log --format=%s config; git status --short; git diff --name-only`;
  const plain = "https://example.com/a.git\npackage-lock=false\nFirst\n";
  expect(await at.sh(script)).toEqual({ code: 0, stdout: `${plain} M a.txt\na.txt\n`, stderr: "" });
  const bounds = { ...at.bounds, root: join(at.base, "other") };
  expect(await at.sh(script, { bounds })).toEqual({ code: 0, stdout: plain, stderr: "" });
  writeFiles(at.root, { ".env.test": "a=22\n" });
  const named = await at.sh("git remote get-url origin; git status --short", { read: [".git/config"] });
  expect(named.stdout).toBe("https://me:planted@example.com/a.git\n M .env.test\n M a.txt\n");
});
