import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { describeGrant, findAddedGrants, listGrants } from "../../generations/review/grants.ts";
import { BUILT_IN_TOOLS } from "../../kernel/built-in-tools.ts";
import { DEFAULT_LIMITS } from "../../sandbox/limits.ts";
import { NO_PERMISSIONS } from "../../sandbox/permissions.ts";
import { plugin } from "../support/rho.ts";
import { anchorsIn, failure, open } from "./support.ts";

test("a plugin that calls built-in tools is reviewed for their powers, and writes nothing protected", async () => {
  const fields = 'permissions: { tools: ["read", "write", "edit", "web_fetch"] },';
  const source = plugin("relay", "return call.tool(input.tool, input.input);", { fields });
  const t = await open(
    ["files", "plugins"],
    { "mine/relay.ts": source, "notes.md": "a\n", "rules.md": "a\n" },
    { plugins: "mine" },
  );
  symlinkSync("rules.md", join(t.root, "RHO.md"));
  const { proposal } = await t.app.rho.propose();
  const [{ risks, riskyPairs }] = (await t.app.rho.review()).changes;
  expect(Object.keys(risks)).toEqual([
    "write anywhere in the project, through edit",
    "reach the web, through web_fetch",
    "write anywhere in the project, through write",
  ]);
  expect(riskyPairs).toHaveLength(2);
  await t.app.rho.approve({ digest: proposal.digest });

  const relay = (tool, input) => t.call("relay", { tool, input });
  for (const path of [
    ".git/x",
    ".rho/x",
    "mine/new.ts",
    "rho.lock",
    "RHO.md",
    "rules.md",
    "CLAUDE.md",
    ".mcp.json",
    ".codex/config.toml",
    ".cursor/mcp.json",
    "agents.md",
    ".claude/commands/x.md",
    ".agents/skills/x/SKILL.md",
    "a/rho.md",
    "a/node_modules/x",
  ])
    expect([path, await relay("write", { path, content: "x" })]).toEqual([path, failure("denied")]);
  const edits = [{ replace: { old_text: "a", new_text: "b" } }];
  expect(await relay("edit", { path: "mine/relay.ts", edits })).toEqual(failure("denied", "from plugins"));

  const [anchor] = anchorsIn((await relay("read", { path: "notes.md" })).output);
  const byAnchor = { path: "notes.md", edits: [{ set_line: { anchor, new_text: "b" } }] };
  expect(await t.call("edit", byAnchor)).toEqual(failure("stale"));
  expect(await relay("edit", byAnchor)).toMatchObject({ ok: true });
  expect(t.text("notes.md")).toBe("b\n");
});

test("no glob of a plugin's own stands for a built-in's power", () => {
  const grants = (permissions) =>
    listGrants({
      permissions: { ...NO_PERMISSIONS, ...permissions },
      limits: DEFAULT_LIMITS,
      gates: [],
      subscriptions: [],
    });
  expect(findAddedGrants(grants({ read: ["**"] }), grants({ tools: ["grep"] })).map(describeGrant)).toEqual([
    "call the tool grep",
    "read the whole project, through grep",
  ]);
  expect(findAddedGrants(grants({ tools: ["grep"] }), grants({ tools: ["grep"] }))).toEqual([]);
});

test("every built-in tool either has its powers listed for the review, or is closed to plugins", async () => {
  const { app } = await open(undefined);
  const unlisted = app.parts.ctx.tools().filter(({ name }) => !BUILT_IN_TOOLS.get(name).powers);
  expect(unlisted.length).toBeGreaterThan(5);
  for (const { name } of unlisted) {
    const result = await app.parts.ctx.call(name, null, {
      parent: { id: 0, owner: "plugin:p", origin: { kind: "user", name: "user" } },
    });
    expect([name, result]).toEqual([name, failure("denied", "A tool may not call")]);
  }
});
