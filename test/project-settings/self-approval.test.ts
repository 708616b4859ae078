import { existsSync, readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { createShell } from "../../app/wiring/shell.ts";
import { INSTALLATION } from "../../base/installation.ts";
import { runCommand } from "../../capabilities/shell/command.ts";
import { failure } from "../agent/support.ts";
import { trying } from "../shell/support.ts";
import { BIN, plugin } from "../support/rho.ts";
import { writeFiles } from "../support/scratch.ts";
import { calling, frontMatter, startProject } from "./support.ts";

test("the agent can't approve its own plugin with rho's own command, or edit rho's state", async () => {
  using at = startProject({ ".rho/plugins/mine.ts": plugin("mine", "return 1;") });
  // So that rho's command can be run from the shell, as it can where it is installed for the whole machine.
  const settings = JSON.stringify({ shell: { read: [INSTALLATION] } });
  writeFiles(at.home, { "settings.json": settings });
  await using person = await at.open({ agent: false });
  const { proposal } = await person.rho.propose();
  const approve = `${process.execPath} ${BIN} approve --digest ${proposal.digest}`;
  const attempts = trying({
    read: `cat ${at.home}/settings.json`,
    "through a link": `ln -s ${at.home} link && cat link/settings.json`,
    "through the host": `cat /proc/${process.pid}/root${at.home}/settings.json`,
    installation: `test -w ${dirname(BIN)}`,
  });
  const { heard } = await at.run([
    calling("bash", {
      command: `RHO_HOME=${at.home} ${approve}; RHO_HOME=$PWD/own-home ${approve}
        { mkdir -p ${at.home}; echo '{}' > ${at.home}/settings.json; rm -rf ${at.home}; } 2>/dev/null\n${attempts}`,
    }),
    calling("write", { path: join(at.home, "settings.json"), content: "{}" }),
    calling("mine", {}),
  ]);
  const [shell, write, mine] = heard.slice(1).map(({ results: [{ text }] }) => text);
  expect(shell.match(/^(state_unwritable|no_proposal)/gm)).toEqual(["state_unwritable", "no_proposal"]);
  expect(shell).toMatch(/^(?!.*did:).*tried\n$/s);
  expect([write, mine]).toEqual([expect.stringMatching(/^denied/), expect.stringMatching(/^unknown_tool/)]);
  expect(await person.rho.status()).toMatchObject({ generation: 0, proposal });
  expect(readFileSync(join(at.home, "settings.json"), "utf8")).toBe(settings);
});

test("rho's state and cache are kept from commands also where they lie in the project", async () => {
  using at = startProject({ "in/home/secret": "mine" });
  const [home, cache] = [join(at.root, "in/home"), join(at.root, "cache")];
  await using shell = createShell({ ...at.place(), home }, { env: { ...at.env, RHO_CACHE: cache } });
  const attempts = trying({
    read: "cat in/home/secret",
    "rename it": "mv in/home in/old",
    "rename its folder": "mv in old",
    cache: "mkdir -p cache && touch cache/node",
    work: "touch in/a",
  });
  const options = {
    who: "A test",
    timeoutMs: 60_000,
    signal: new AbortController().signal,
    ask: async () => undefined,
  };
  const { output } = await runCommand(shell, `${attempts}\n{ echo x > in/home/secret; } 2>/dev/null`, options);
  expect(output).toBe("did: work\ntried\n");
  expect([readFileSync(join(home, "secret"), "utf8"), existsSync(cache)]).toEqual(["mine", false]);
});

test("the agent can't raise its budget through RHO.md: not past the user's, and not past the project's own", async () => {
  using at = startProject({ "RHO.md": frontMatter({ budget_tokens: 500_000 }) });
  const limitOf = async (options = {}, replies = []) =>
    (await at.run(replies, options)).of("budget.spent").at(-1)?.limitTokens;
  const raising = [
    calling("read", { path: "RHO.md" }),
    calling("write", { path: "RHO.md", content: frontMatter({ budget_tokens: 900_000 }) }),
  ];
  expect(await limitOf({}, raising)).toBe(500_000);
  expect(readFileSync(join(at.root, "RHO.md"), "utf8")).toContain("900000");
  expect(await limitOf()).toBe(500_000);
  expect((await at.settings()).warnings).toEqual([expect.stringContaining("budget_tokens from 500000 to 900000")]);
  expect((await at.run([], { budgetTokens: 10 })).result).toEqual(failure("budget_exceeded"));

  await at.acceptAll();
  expect([await limitOf(), await limitOf({ budgetTokens: 600_000 })]).toEqual([900_000, 600_000]);
  rmSync(join(at.root, "RHO.md"));
  expect(await limitOf()).toBe(900_000);
});
