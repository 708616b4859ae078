import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readlinkSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { startProject } from "./support.ts";

/** A script that tries to write each path, and prints those that it could write. */
const tryWriting = (...paths) =>
  `for path in ${paths.join(" ")}; do (mkdir -p "$(dirname $path)" && echo new > $path) 2>/dev/null && echo $path; done; true`;

test("only folders granted as DIR/** can be written", async () => {
  using project = startProject({ "out/a": "", "docs/a.md": "", "src/a": "", "pkg/a/dist/a": "", "pkg/a/src/a": "" });
  symlinkSync("src", join(project.root, "link"));
  symlinkSync("../src", join(project.root, "out/way"));
  const write = ["{out,made/later}/**", "docs/*.md", "link/**", "pkg/*/dist/**", "src/a/**", ".rho/**"];
  const allowed = ["out/a", "out/deep/b", "made/later/a", "pkg/a/dist/a"];
  const refused = ["top", "made/a", "docs/a.md", "src/a", "link/a", "out/way/a", "pkg/a/src/a", ".rho/a"];
  expect((await project.sh(tryWriting(...allowed, ...refused), { write })).stdout).toBe(`${allowed.join("\n")}\n`);
  expect(allowed.map(project.read)).toEqual(allowed.map(() => "new\n"));
  expect((await project.sh(tryWriting("out/a", "top"))).stdout).toBe("");
});

test("protected and hidden paths inside a granted folder keep their protection", async () => {
  using project = startProject({ "out/.git/config": "old", "out/mine/a": "old", "out/state/key": "planted" });
  const bounds = {
    ...project.bounds,
    readOnly: [join(project.root, "out/mine")],
    hidden: [join(project.root, "out/state")],
  };
  const script = `cat out/state/key; ${tryWriting("out/a", "out/.git/config", "out/mine/a")}; echo new > out/state/key`;
  expect((await project.sh(script, { write: ["out/**"], bounds })).stdout).toBe("out/a\n");
  expect(project.read("out/state/key")).toBe("planted");
});

test("with ** granted, protected paths that exist stay as they are", async () => {
  const kept = [
    ".git/config",
    "rho.lock",
    "RHO.md",
    "node_modules/a/b",
    "a/b/c/d/e/Node_Modules/f",
    "a/rho.md",
    "lib/mine/a.ts",
    "real/a",
    "githooks/pre-commit",
  ];
  using project = startProject(Object.fromEntries(kept.map((path) => [path, "old"])));
  symlinkSync("../real", join(project.root, "a/.git"));
  symlinkSync("../githooks", join(project.root, ".git/hooks"));
  const bounds = { ...project.bounds, readOnly: [join(project.root, "lib/mine")] };
  const script = `${tryWriting("top", ".rho/plugins/a.ts", ...kept)}; mv lib moved; mv a/b a/moved; rm -rf .git RHO.md; ln rho.lock hard`;
  expect((await project.sh(script, { write: ["**"], bounds })).stdout).toBe("top\n");
  expect(kept.map(project.read)).toEqual(kept.map(() => "old"));
  expect(existsSync(join(project.root, "hard"))).toBe(false);
});

test("protected paths that don't exist yet can't be made, and nothing is left in their place", async () => {
  using project = startProject();
  const before = project.tree();
  const bounds = {
    ...project.bounds,
    readOnly: [join(project.root, "lib/mine")],
    hidden: [join(project.root, "state")],
  };
  const script = tryWriting(
    ".git/config",
    ".git",
    "rho.lock",
    "RHO.md",
    "CLAUDE.md",
    ".mcp.json",
    ".vscode/mcp.json",
    ".claude/a",
    "node_modules/a",
    "lib/mine/a.ts",
  );
  expect((await project.sh(`echo a > state/a; ${script}`, { write: ["**"], bounds })).stdout).toBe("");
  await project.sh("true", { write: ["not/used/**"] });
  expect(project.tree()).toEqual(before);
});

test("a protected name made deeper down is set aside, and the command is denied", async () => {
  using project = startProject();
  const script = `cd out; mkdir -p a/.GIT "$(printf 'b\\377')/.rho" closed; echo new > closed/RHO.md; chmod 0 closed`;
  await expect(project.sh(script, { write: ["out/**"] })).rejects.toMatchObject({
    code: "denied",
    message: expect.stringMatching(/^The program wrote out\/a\/\.GIT \(now out\/a\/\.GIT\.denied-\w{6}\), /),
  });
  const found = await project.exec("find", ["out", "-mindepth", "2", "-printf", "%f\\n"]);
  expect(
    found.stdout
      .replace(/-\w{6}/g, "")
      .split("\n")
      .sort(),
  ).toEqual(["", ".GIT.denied", ".rho.denied", "RHO.md.denied"]);
});

test("a folder too deep to look into does not stop the others from being checked", async () => {
  using project = startProject();
  const script = `mkdir -p out/a/${`${"d".repeat(200)}/`.repeat(21)} out/z/.git`;
  try {
    await expect(project.sh(script, { write: ["out/**"] })).rejects.toMatchObject({ code: "denied" });
    expect(existsSync(join(project.root, "out/z/.git"))).toBe(false);
    expect(await project.sh("rm -r out/a", { write: ["out/**"] })).toMatchObject({ code: 0 });
  } finally {
    execFileSync("rm", ["-rf", join(project.root, "out")]);
  }
});

test("a protected link that is replaced or removed is put back", async () => {
  using project = startProject({ "docs/rules.md": "old", "store/a": "" });
  symlinkSync("docs/rules.md", join(project.root, "RHO.md"));
  symlinkSync("store", join(project.root, "node_modules"));
  const script = "echo new > RHO.md; rm RHO.md node_modules; echo new > RHO.md";
  await expect(project.sh(script, { write: ["**"] })).rejects.toMatchObject({ code: "denied" });
  expect(project.read("RHO.md")).toBe("old");
  expect(readlinkSync(join(project.root, "node_modules"))).toBe("store");
});

test("a command that ends does not lift the protection of one that still runs", async () => {
  using project = startProject();
  mkdirSync(join(project.root, "flags"));
  const flag = (name) => join(project.root, "flags", name);
  const start = async (name) => {
    const script = `touch flags/${name}; until [ -e flags/${name}-go ]; do sleep 0.05; done; ${tryWriting("RHO.md", ".git/config")}`;
    const result = project.sh(script, { write: ["**"] });
    await vi.waitFor(() => expect(existsSync(flag(name))).toBe(true), 30_000);
    return () => {
      writeFileSync(flag(`${name}-go`), "");
      return result;
    };
  };
  const finishes = [await start("first"), await start("second")];
  for (const finish of finishes) expect(await finish()).toMatchObject({ code: 0, stdout: "" });
  expect(readdirSync(project.root).sort()).toEqual([".rho", "flags"]);
});
