import { cpSync, existsSync, readFileSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createRho } from "../../app/index.ts";
import { verifyAudit } from "../../capabilities/audit/verify.ts";
import { startRho } from "../support/rho.ts";
import { COUNT, statePath } from "./state.ts";

/** A project that has counted to 1, and a path for it to go to. */
async function startOld() {
  const old = await startRho();
  await old.install("counter", COUNT);
  await old.call("counter");
  const target = { home: old.home, root: join(old.base, "nouveau café") };
  const there = (...args) => old.json("-C", target.root, ...args);
  return { ...old, target, there, openThere: () => createRho({ cwd: target.root, home: old.home }) };
}

test("a project that has moved starts empty, says so, and adopts all that it had", async () => {
  await using old = await startOld();
  await old.close();
  await old.begin(["secret", "set", "KEY"], { input: "a secret value" }).done;
  renameSync(old.root, old.target.root);
  const json = async (...args) =>
    JSON.parse((await old.begin([...args, "--json"], { cwd: old.target.root }).done).stdout);
  const notice = expect.stringMatching(new RegExp(`starts empty.*rho adopt OLD-PATH.*state for ${old.root},`));
  expect(await json("status")).toMatchObject({ generation: 0, notice });

  const adopted = await json("adopt", "../project");
  expect(adopted).toMatchObject({ from: old.root, generation: 1, copied: false });
  expect([existsSync(statePath(old)), existsSync(adopted.setAside)]).toEqual([false, true]);
  expect(await json("secret", "list")).toMatchObject({ secrets: [{ name: "KEY", set: true }] });
  expect(await verifyAudit(statePath(old.target, "audit.jsonl"))).toMatchObject({ ok: true, files: 1 });
  await using rho = await old.openThere();
  expect(await rho.call("counter")).toEqual({ ok: true, output: 2 });
  expect(await rho.propose()).toMatchObject({ proposal: null, problems: [] });
});

test("a copy adopts a copy, unless a rho is running in either or it has a history of its own", async () => {
  await using old = await startOld();
  cpSync(old.root, old.target.root, { recursive: true });
  const adopt = () => old.there("adopt", old.root);
  expect(await adopt()).toMatchObject({ error: { code: "busy" } });
  await old.close();
  {
    await using _running = await old.openThere();
    expect(await adopt()).toMatchObject({ error: { code: "busy" } });
  }
  expect(await old.there("adopt", join(old.base, "elsewhere"))).toMatchObject({ error: { code: "invalid_input" } });

  expect(await adopt()).toMatchObject({ generation: 1, copied: true });
  expect(statSync(statePath(old.target)).mode & 0o777).toBe(0o700);
  expect(readFileSync(statePath(old.target, "project.txt"), "utf8")).toBe(old.target.root);
  for (const open of [old.openThere, old.open]) {
    await using rho = await open();
    expect(await rho.call("counter")).toEqual({ ok: true, output: 2 });
  }

  expect(await adopt()).toMatchObject({ error: { code: "denied", message: expect.stringContaining("of its own") } });
  await using rho = await old.openThere();
  expect(await rho.call("counter")).toEqual({ ok: true, output: 3 });
});
