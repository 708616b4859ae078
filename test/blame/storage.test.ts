// A build that comes back to storage which it can't read.
import { expect, test } from "vitest";
import { startRho } from "../support/rho.ts";
import { audited, CRASH, standing, times, V2 } from "./support.ts";

const AS_TEXTS = `if (input.bug) throw new Error("a bug of its own");
  if (input.add) await call.storage.set(input.add, "a text");
  return (await call.storage.entries()).map(([key, note]) => key + ": " + note.toUpperCase());`;
const AS_OBJECTS = `if (input.crash) throw new Error("boom");
  for (const [key, text] of await call.storage.entries()) await call.storage.set(key, { text });
  await call.storage.set("format", 2);`;

async function migrated() {
  const rho = await startRho();
  await rho.install("p", AS_TEXTS);
  await rho.call("p", { add: "first" });
  await rho.install("p", AS_OBJECTS, V2);
  await rho.call("p");
  return rho;
}

test("after a revert it is paused, and the command that is offered restores that plugin alone", async () => {
  await using rho = await migrated();
  await rho.install("other", "await call.storage.set(input.key, 1); return call.storage.list();");
  await rho.call("other", { key: "a" });
  await times(3, () => rho.call("p", CRASH));
  await rho.call("p", { bug: true });
  expect(await standing(rho)).toMatchObject({ version: "1.0.0", state: "probation" });

  expect((await rho.call("p")).error.message).toContain("It is now paused. 1.0.0 can't read the storage");
  const { state, reason, savedCopy } = await standing(rho);
  expect({ state, savedCopy }).toEqual({ state: "paused", savedCopy: 1 });
  expect(await audited(rho, "plugin.paused")).toMatchObject([{ plugin: "p", reason }]);
  const command = /`rho (.*?)`/.exec(reason)[1].split(" ");
  expect(await rho.cli(...command, "--yes")).toMatchObject({ status: 0 });
  expect(await rho.call("p")).toEqual({ ok: true, output: ["first: A TEXT"] });
  expect(await rho.call("other", { key: "b" })).toEqual({ ok: true, output: ["a", "b"] });
  expect(await audited(rho, "plugin.resumed")).toMatchObject([{ plugin: "p" }]);
});

test("so it is after a rollback, with recording off, until a person says to run it as it is", async () => {
  await using rho = await migrated();
  await rho.cli("records", "off");
  await rho.rollback();
  await rho.call("p");
  expect((await standing(rho)).reason).toContain("`rho rollback 1 --storage --only p`");
  await rho.cli("enable", "p");
  expect((await rho.call("p")).error.code).toBe("crashed");
  expect(await standing(rho)).toMatchObject({ state: "probation", probation: { crashes: 1 } });
  await expect(rho.rollback({ only: ["q"] })).rejects.toMatchObject({ code: "unknown_plugin" });
});
