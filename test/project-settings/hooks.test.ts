import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Accepted } from "../../app/project-settings/accepted.ts";
import { Hooks, MAX_ROUNDS } from "../../capabilities/hooks/hooks.ts";
import { failure, startKernel } from "../agent/support.ts";
import { writeFiles } from "../support/scratch.ts";
import { calling, frontMatter, startProject } from "./support.ts";

const writing = (path) => calling("write", { path, content: "text" });

test("a project's commands are skipped until they are accepted, by a digest of their text", async () => {
  const withCommand = (command) => ({
    "RHO.md": frontMatter({ post_tools_hooks: [{ command }], validation_commands: ["touch ran"] }),
  });
  using at = startProject(withCommand("touch ran"));
  const { result, of } = await at.run([writing("a"), writing("b")]);
  expect([result.ok, existsSync(join(at.root, "ran")), of("hook.start")]).toEqual([true, false, []]);
  expect(of("project.warning")).toMatchObject(Array(2).fill({ message: expect.stringContaining("`rho accept`") }));

  const refused = await at.cli("accept");
  expect(refused).toMatchObject({ status: 1, stdout: expect.stringContaining("| touch ran") });
  const [, digest] = /--digest (\w+)/.exec(refused.stderr);
  writeFiles(at.root, withCommand("touch other"));
  expect(await at.json("accept", "--digest", digest)).toEqual(failure("stale"));
  writeFiles(at.root, withCommand("touch ran"));
  expect((await at.json("accept", "--digest", digest)).requests).toEqual([
    { kind: "hook", text: "touch ran", accepted: true },
    { kind: "validation", text: "touch ran", accepted: true },
  ]);
});

test("a person is shown the whole text and asked once, and a yes covers that text and kind alone", async () => {
  using at = startProject();
  const questions = [];
  const asking = (answer) => async (question) => questions.push(question) && answer;
  const accepted = new Accepted(at.place().state);
  expect(await accepted.confirm({ kind: "hook", text: "a\n\x1b[2Kb" }, asking(true))).toBe(true);
  expect(questions[0]).toContain("  | a\n  | \\u{1b}[2Kb\n");
  const later = new Accepted(at.place().state);
  expect(await later.confirm({ kind: "hook", text: "a\n\x1b[2Kb" }, asking(false))).toBe(true);
  for (const answer of [false, true])
    expect(await later.confirm({ kind: "validation", text: "a\n\x1b[2Kb" }, asking(answer))).toBe(false);
  expect(questions).toHaveLength(2);
  later.forgetAll();
  expect(await later.confirm({ kind: "hook", text: "a\n\x1b[2Kb" }, asking(undefined))).toBe(false);
});

test("hooks follow their tools, confined, and validation keeps the agent going until it passes", async () => {
  using at = startProject({
    "RHO.md": frontMatter({
      post_tools_hooks: [{ name: "lint", command: "touch ../escaped; echo untidy; exit 2", trigger_tools: ["write"] }],
      validation_commands: ["env -u TMPDIR mktemp && grep mended a"],
    }),
  });
  await at.acceptAll();
  const mending = calling("edit", { path: "a", edits: [{ replace: { old_text: "text", new_text: "mended" } }] });
  const { result, heard, of } = await at.run([writing("a"), { text: "Done?" }, mending]);
  expect(result).toEqual({ ok: true, output: "Done." });
  expect(heard.slice(1).map(({ said }) => said)).toEqual([
    [
      expect.stringMatching(
        /hook "lint" failed with exit code 2.*\n.*Read-only file system\nuntidy\n.*Keep what must last/,
      ),
    ],
    [expect.stringContaining('grep mended a" failed with exit code 1')],
    [],
  ]);
  expect(of("hook.end").map(({ kind, code }) => [kind, code])).toEqual([
    ["hook", 2],
    ["validation", 1],
    ["validation", 0],
  ]);
  expect(existsSync(join(at.base, "escaped"))).toBe(false);
});

test("validation is for prompts that changed files, its rounds are bounded, and a quiet hook stays quiet", async () => {
  const fields = { validation_commands: ["false"], post_tools_hooks: [{ command: "false", inject_on_failure: false }] };
  using at = startProject({ "RHO.md": frontMatter(fields), ".gitignore": "ignored" });
  await at.acceptAll();
  await using kernel = await startKernel();
  kernel.tool("change", ({ path }) => writeFiles(at.root, { [path]: "" }));
  // This test checks only which commands run, and when. The test above runs real commands.
  const checkpoint = async () => new AsyncDisposableStack();
  const parts = {
    root: at.root,
    shell: { start: async () => 1 },
    checkpoint,
    hooks: (await at.settings()).hooks,
    isAccepted: async (hook) => new Accepted(at.place().state).has(hook),
  };
  const hooks = new Hooks(kernel.ctx, parts);
  const { signal } = new AbortController();
  const endAfter = (path) => kernel.ctx.call("change", { path }).then(() => hooks.beforeEnd(signal));

  for (const path of ["ignored", ".rho/plugins/a.ts"]) expect(await endAfter(path)).toBeUndefined();
  for (let round = 0; round < MAX_ROUNDS; round++) expect(await endAfter(`file-${round}`)).toContain("failed");
  await expect(endAfter("last")).rejects.toMatchObject({ code: "validation_failed" });

  kernel.ctx.emit("agent.start", {});
  expect(await hooks.beforeEnd(signal)).toBeUndefined();
  expect(await endAfter("again")).toContain("failed");
  await expect(hooks.beforeEnd(signal)).rejects.toMatchObject({ code: "validation_failed" });
  expect(kernel.of("hook.start")).toHaveLength(MAX_ROUNDS + 2);

  expect(await hooks.afterTools(["change"], signal)).toBeUndefined();
  expect(kernel.of("hook.end").at(-1)).toMatchObject({ kind: "hook", ok: false });
});
