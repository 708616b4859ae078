import { readdirSync, readFileSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { releasedProject } from "../released/fixture.ts";
import { openApp } from "../support/app.ts";
import { plugin, start, startRho } from "../support/rho.ts";
import { sql, statePath } from "./state.ts";

/** Another process reads the files, since closing one here would drop this process's SQLite locks. */
async function databaseFilesHolding(at, text) {
  const files = readdirSync(statePath(at)).filter((name) => name.includes(".db"));
  const { stdout } = await start(["grep", "-lF", text, ...files], { cwd: statePath(at), env: at.env }).done;
  return stdout.split("\n").filter(Boolean);
}

const ECHO = 'console.log(input.text); if (input.crash) throw new Error("bad: " + input.text); return input.text;';

test("clearing leaves no byte of a call, a crash or a replay in the database, while another rho has it open", async () => {
  await using rho = await startRho();
  await rho.install("other", ECHO);
  await rho.install("p", "return input.text;");
  // More than are kept, and longer than a page, so that some lie in free pages already.
  for (let n = 0; n < 60; n++) await rho.call("p", { text: `${n} private-word `.repeat(1000) });
  await rho.install("p", ECHO, { version: "2.0.0" });
  for (let n = 0; n < 3; n++) await rho.call("p", { text: "private-word", crash: true });
  await rho.call("other", { text: "harmless-word" });
  rho.save("p.ts", plugin("p", "return 3;", { version: "3.0.0" }));
  await rho.propose();
  expect(JSON.stringify([sql(rho, "SELECT * FROM replays"), sql(rho, "SELECT * FROM crashes")])).toMatch(
    /"replay":.*private-word.*"crash":.*private-word/,
  );

  const { stdout } = await rho.cli("records", "clear", "p");
  expect(stdout).toContain("The audit log and the agent's sessions still hold");
  expect(await databaseFilesHolding(rho, "private-word")).toEqual([]);
  expect(await databaseFilesHolding(rho, "harmless-word")).toEqual(["state.db"]);
  expect(await rho.call("other", { text: "on" })).toEqual({ ok: true, output: "on" });
  expect((await rho.review()).changes).toMatchObject([{ plugin: "p" }]);
});

test("what another rho has not yet written is cleared too, and a reader is waited for", async () => {
  await using rho = await startRho();
  await rho.install("p", ECHO);
  await using clearer = await openApp({ cwd: rho.root, home: rho.home });
  const reader = new DatabaseSync(statePath(rho, "state.db"));
  onTestFinished(() => reader.close());
  await rho.call("p", { text: "private-word" });
  reader.exec("BEGIN; SELECT * FROM head");
  const clearing = clearer.plugins.records({ clear: {} });
  expect(await Promise.race([clearing, sleep(50, "waiting")])).toBe("waiting");
  reader.exec("COMMIT");
  await clearing;
  await rho.call("p", { text: "later-word" });
  await rho.close();
  expect(await databaseFilesHolding(rho, "private-word")).toEqual([]);
  expect(await databaseFilesHolding(rho, "later-word")).not.toEqual([]);
});

test("a checkpoint no longer quotes the call, and still undoes it", async () => {
  await using rho = await startRho();
  const parts = { top: 'import { writeFile } from "node:fs/promises";', fields: 'permissions: { write: ["*.txt"] },' };
  for (const name of ["p", "other"])
    rho.save(`${name}.ts`, plugin(name, `await writeFile("${name}.txt", "x");`, parts));
  await rho.approveAll();
  await rho.call("other", { text: "harmless-word" });
  await rho.call("p", { text: "private-word" });
  await using clearer = await openApp({ cwd: rho.root, home: rho.home });
  const labels = async () => (await rho.checkpoints()).checkpoints.map(({ by }) => by);

  await clearer.plugins.records({ clear: { plugin: "p" } });
  expect(await databaseFilesHolding(rho, "private-word")).toEqual([]);
  expect(await labels()).toEqual(['other {"text":"harmless-word"}', "p"]);
  await clearer.plugins.records({ clear: {} });
  expect(await databaseFilesHolding(rho, "harmless-word")).toEqual([]);
  expect(await labels()).toEqual(["other", "p"]);
  await rho.undo();
  expect(readdirSync(rho.root).filter((name) => name.endsWith(".txt"))).toEqual(["other.txt"]);
});

test("calls that the release recorded are erased", async () => {
  using at = releasedProject();
  expect(readFileSync(statePath(at, "state.db"), "latin1")).toContain("a private word");
  expect(await at.json("records", "clear")).toEqual({ recording: true, records: [] });
  expect(await databaseFilesHolding(at, "a private word")).toEqual([]);
});
