import { execFileSync } from "node:child_process";
import { rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { chooseProjectModel } from "../../app/project-settings/model.ts";
import { MAX_DOCUMENT_BYTES } from "../../capabilities/files/document.ts";
import { MAX_MEMORIES, Memories } from "../../capabilities/memories/memories.ts";
import { failure } from "../agent/support.ts";
import { startModel } from "../support/model.ts";
import { writeFiles } from "../support/scratch.ts";
import { calling, frontMatter, startProject } from "./support.ts";

const FULL = `---
model: claude-sonnet
thinking: high
memories: true
compact_threshold: 0.7
validation_commands: ["cargo test", "cargo clippy"]
post_tools_hooks:
  - name: tests
    command: cargo test
    timeout: 90
    inject_on_failure: false
    trigger_tools: [write, edit]
---

Écrivez en français.

---

After a rule.
`;

test.for([
  ["as it is", FULL],
  ["with a BOM and CRLF", `\uFEFF${FULL.replaceAll("\n", "\r\n")}`],
  ["with a blank line first, and spaces at lines' ends", `\n${FULL.replaceAll("---\n", "--- \n")}`],
])("RHO.md is read %s", async ([, text]) => {
  using at = startProject({ "RHO.md": text, "CLAUDE.md": "Not this." });
  expect(await at.settings()).toMatchObject({
    model: "claude-sonnet",
    thinking: "high",
    memories: true,
    compactThreshold: 0.7,
    instructions: expect.stringMatching(/from RHO\.md\n\nÉcrivez en français\.\n\n--- ?\n\nAfter a rule\.$/),
    hooks: [
      { kind: "hook", name: "tests", timeoutMs: 90_000, injectOnFailure: false, triggerTools: ["write", "edit"] },
      { kind: "validation", command: "cargo test" },
      { kind: "validation", command: "cargo clippy" },
    ],
    warnings: [],
  });
});

test("CLAUDE.md comes next and then AGENTS.md, also through a link, and one that starts with a rule is all body", async () => {
  using at = startProject({ "AGENTS.md": "---\nBe kind.\n---\nAnd brief." });
  expect((await at.settings()).instructions).toContain("from AGENTS.md\n\n---\nBe kind.\n---\nAnd brief.");
  symlinkSync("AGENTS.md", join(at.root, "CLAUDE.md"));
  expect((await at.settings()).file).toBe("CLAUDE.md");
});

test("an unknown key is a warning that names the nearest, and an empty one is left out", async () => {
  const fields =
    "modle: a\nbase_url: b\nthinking:\nvalidation_commands: make\npost_tools_hooks: [{ command: a, timout: 1 }]";
  using at = startProject({ "RHO.md": `---\n${fields}\n---` });
  expect(await at.settings()).toMatchObject({
    model: undefined,
    hooks: [{ timeoutMs: 60_000 }, { command: "make" }],
    warnings: [
      'RHO.md: "modle" is not a setting, and is ignored. The nearest is "model".',
      'RHO.md: "base_url" is ignored: only you can set that.',
      'RHO.md: "post_tools_hooks.timout" is not a setting, and is ignored. The nearest is "timeout".',
    ],
  });
});

test.for([
  ["---\nmodel: a\nmodel: b\n---", "at line 3"],
  ["---\nbudget_usd: $5\n---", '"budget_usd" must be number'],
  ["---\nbudget_tokens:100\n---", "a space after each colon"],
  ["---\nbudget_tokens: 100\n\nText", "has no end"],
  ["---\nthinking: hard\n---", '"thinking" must be one of'],
  ["---\npost_tools_hooks: [{ name: a }]\n---", '"post_tools_hooks[0].command" is required'],
  ["---\nmcp_servers: { a: {} }\n---", "either a command or a url"],
  [Buffer.from("\uFEFFText", "utf16le"), "Save it as UTF-8"],
])("a file that can't be used stops the agent: %#", async ([text, why]) => {
  using at = startProject({ "RHO.md": text });
  await expect(at.settings()).rejects.toMatchObject(failure("invalid_settings", why).error);
});

test("the file is bounded, and is no way to a pipe, to keys or out of the project", async () => {
  using at = startProject({ "RHO.md": "a".repeat(MAX_DOCUMENT_BYTES), ".env": "KEY=1", "../private": "mine" });
  const file = join(at.root, "RHO.md");
  expect((await at.settings()).file).toBe("RHO.md");
  writeFiles(at.root, { "RHO.md": "a".repeat(MAX_DOCUMENT_BYTES + 1) });
  await expect(at.settings()).rejects.toThrow("larger than 128 KB");
  for (const target of ["../private", ".env"]) {
    rmSync(file);
    symlinkSync(target, file);
    await expect(at.settings()).rejects.toThrow("leads to a file that rho doesn't read");
  }
  rmSync(file);
  execFileSync("mkfifo", [file]);
  await expect(at.settings()).rejects.toThrow("it is not a file");
});

test("a project picks a model, but not where code or a key is sent", async () => {
  const env = { ANTHROPIC_API_KEY: "sk-ant-key", OPENAI_API_KEY: "sk-key" };
  const chosen = async (model, users) => {
    const { model: used, warnings } = await chooseProjectModel({ model, file: "RHO.md" }, { env, ...users });
    return [used, ...warnings];
  };
  const passedOver = (own, why) => [own, expect.stringContaining(why)];
  expect(await chosen("openai/a", {})).toEqual(["openai/a"]);
  expect(await chosen("anthropic/a", { model: "anthropic/b" })).toEqual(["anthropic/a"]);
  expect(await chosen("openai/a", { model: "anthropic/b" })).toEqual(passedOver("anthropic/b", "not served where"));
  expect(await chosen("openai/a", { model: "b", baseUrl: "http://127.0.0.1/" })).toEqual(passedOver("b", "endpoint"));
  expect(await chosen("openai/a", { apiKey: "sk-mine" })).toEqual(passedOver(undefined, "--api-key"));
  expect(await chosen("xai/a", {})).toEqual(passedOver(undefined, "XAI_API_KEY"));
  expect(await chosen("http://127.0.0.1/v1", {})).toEqual(passedOver(undefined, "can't name an endpoint"));
});

const SKILL = "---\nname: deploy\ndescription: Use when: shipping\n---\nRun the steps.";

test("the body, skills and notes reach the system prompt, and a skill is loaded on demand", async () => {
  using at = startProject({
    "RHO.md": frontMatter({ memories: true, model: "the-projects" }, "Use tabs."),
    ".claude/skills/lint/SKILL.md": "---\ndescription: >\n  Finds\n  faults\n---\nLint it.",
    ".agents/skills/manual/SKILL.md": "---\ndisable-model-invocation: true\n---\nOnly by hand.",
  });
  writeFiles(at.home, { "skills/deploy/SKILL.md": SKILL, "skills/deploy/steps.md": "One.", "notes.md": "private" });
  symlinkSync("../../notes.md", join(at.home, "skills/deploy/link.md"));
  await at.run([calling("memory", { add: "Prefers\n# short answers" })]);

  const files = [undefined, "steps.md", "../../notes.md", "link.md"];
  const calls = [...files.map((file) => ({ name: "deploy", file })), { name: "manual" }];
  await using model = await startModel([
    { calls: calls.map((input) => ({ tool: "skill", input })) },
    { text: "Done." },
  ]);
  await using app = await at.open({ baseUrl: model.baseUrl, systemAppend: "The user's words." });
  expect(await app.agent.prompt("Ship it.")).toMatchObject({ ok: true });
  const [first, second] = model.requests;
  expect(first.model).toBe("the-projects");
  expect(first.body.messages[0].content).toMatch(
    /Use tabs\..*- deploy: Use when: shipping\n- lint: Finds faults\n\n.*\] Prefers # short answers\n\nThe user's words\.$/s,
  );
  expect(JSON.stringify(first.body)).not.toMatch(/Run the steps|Only by hand/);
  expect(second.results).toEqual([
    expect.stringMatching(/^Run the steps\..*\nsteps\.md$/s),
    "One.",
    ...Array(2).fill(expect.stringContaining("doesn't read")),
    expect.stringContaining("no skill named"),
  ]);
});

test("slash commands are expanded, the user's own come first, and a bad file is only a warning", async () => {
  using at = startProject({
    ".rho/commands/fix.md":
      "\uFEFF---\r\nargument-hint: [issue] [branch]\r\n---\r\n# Fix it\r\nFix $ARGUMENTS ($ARGUMENTS).",
    ".claude/commands/review.md": "The project's.",
    ".claude/commands/git/sync.md": "Sync.",
    ".claude/commands/broken.md": "---\na: [\n---",
    ".rho/skills/deploy/SKILL.md": SKILL,
    "../private.md": "private",
  });
  writeFiles(at.home, { "commands/review.md": "Mine." });
  symlinkSync("../../../private.md", join(at.root, ".rho/commands/leak.md"));
  await using app = await at.open();
  expect(app.agent.slashCommands()).toEqual([
    { name: "review", description: "Mine." },
    { name: "fix", description: "Fix it" },
    { name: "git:sync", description: "Sync." },
    { name: "deploy", description: "Use when: shipping" },
  ]);
  expect(
    ["/fix $& `a`", "/git:sync now", "/deploy", "/leak", "fix"].map((line) => app.agent.expandSlashCommand(line)),
  ).toEqual([
    "# Fix it\nFix $& `a` ($& `a`).",
    "Sync.\n\nnow",
    'Follow the skill "deploy":\n\nRun the steps.',
    undefined,
    undefined,
  ]);
  expect(app.agent.warnings).toEqual([
    expect.stringContaining(".rho/commands/leak.md can't be used"),
    expect.stringContaining("broken.md can't be used: its front matter is not YAML"),
  ]);
});

test("notes are bounded, change all at once or not at all, and the user's no stands", async () => {
  using at = startProject({ "RHO.md": frontMatter({ memories: true }) });
  expect((await at.settings({ memories: false })).memories).toBe(false);
  const memories = new Memories(at.place().state);
  const ids = Array.from({ length: MAX_MEMORIES }, (_, index) => memories.change({ add: `note ${index}` }));
  expect(() => memories.change({ add: "one more" })).toThrow("up to 100 notes");
  expect(() => memories.change({ forget: [ids[0], "../state.db"] })).toThrow("no note with the id");
  memories.change({ add: "one more", forget: [ids[0]] });
  expect(memories.list()).toHaveLength(MAX_MEMORIES);
  expect((await at.json("memories", "--forget", ...ids.slice(1))).memories).toMatchObject([{ note: "one more" }]);
});
