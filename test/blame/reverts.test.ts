// A crash reverts a build only to something better.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { serve } from "../sandbox/support.ts";
import { plugin, startRho } from "../support/rho.ts";
import { audited, CRASH, standing, times, V2 } from "./support.ts";

const BAD_URL = { url: "example.com" };
const PARSES = 'if (input.url) new URL(input.url); return "one";';
const ALSO_CRASHES = 'if (input.url) new URL(input.url); if (input.crash) throw new Error("boom"); return "two";';

test("a plugin's only version stays, and five crashes in a row pause it for a while", async () => {
  await using rho = await startRho();
  await rho.install("p", PARSES);
  await times(9, () => rho.call("p"));
  const kept = "It was not reverted, because it has no earlier build to go back to.";
  const [, , third] = await times(3, () => rho.call("p", BAD_URL));
  expect(third.error).toEqual({ code: "crashed", message: expect.stringContaining(kept) });
  expect(await rho.status()).toMatchObject({ generation: 1, plugins: [{ probation: { crashes: 3, kept } }] });
  expect((await rho.cli("status")).stdout).toContain(kept);

  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const [, fifth] = await times(2, () => rho.call("p", BAD_URL));
  expect(fifth.error.message).toContain("It is now paused. It crashed 5 times in a row");
  expect((await rho.call("p")).error.code).toBe("paused");
  vi.setSystemTime(Date.now() + 60_000);
  expect(await rho.call("p")).toEqual({ ok: true, output: "one" });
  expect(await standing(rho)).toMatchObject({ state: "proven" });
  expect(await audited(rho, "plugin.kept")).toMatchObject([{ plugin: "p", version: "1.0.0", reason: kept }]);
});

test("a build stays if the earlier one crashes on the same calls, and goes at three crashes of its own", async () => {
  await using rho = await startRho();
  await rho.install("p", PARSES);
  await rho.install("p", ALSO_CRASHES, V2);
  const [, , third] = await times(3, () => rho.call("p", BAD_URL));
  expect(third.error.message).toContain("It was not reverted, because 1.0.0 crashes on the same calls.");
  expect(await rho.call("p")).toEqual({ ok: true, output: "two" });
  await times(2, () => rho.call("p", CRASH));
  expect((await standing(rho)).probation.kept).toContain("1.0.0 crashes on 3 of the same calls");
  expect((await rho.call("p", CRASH)).error.message).toContain("1.0.0 is back");

  await rho.install("p", ALSO_CRASHES, { version: "3.0.0" });
  for (const input of [BAD_URL, CRASH, BAD_URL]) await rho.call("p", input);
  expect(await standing(rho), "the earlier build is better for one of the three").toMatchObject({ version: "1.0.0" });
});

test("the earlier build is given the recorded replies, and has no real effect", async () => {
  const server = await serve((_request, response) => response.end("<html>Bad gateway</html>"));
  await using rho = await startRho();
  const parts = {
    top: 'import { writeFileSync } from "node:fs";',
    fields: `permissions: { net: ["${server.host}"], write: ["trace"] },`,
  };
  const fetches = `return (await fetch("${server.url}")).json();`;
  await rho.install("p", `writeFileSync("trace", ""); await call.storage.set("trace", 1); ${fetches}`, parts);
  await rho.install("p", fetches, { ...parts, ...V2 });
  await times(3, () => rho.call("p"));
  expect(await standing(rho)).toMatchObject({ version: "2.0.0", state: "probation" });
  expect(server.requests).toHaveLength(3);
  expect(existsSync(join(rho.root, "trace"))).toBe(false);
  expect(await rho.json("show", "p")).toMatchObject({ storageBytes: 0, crashes: 3 });
});

test("a large call is replayed too, and so is one made with recording off, which is not stored", async () => {
  await using rho = await startRho({ "large.html": "<p>".repeat(700_000), "small.html": "<p>" });
  const parts = { top: 'import { readFileSync } from "node:fs";', fields: 'permissions: { read: ["*.html"] },' };
  const parses = 'const text = readFileSync(input.path, "utf8"); return input.raw ? 1 : JSON.parse(text);';
  await rho.install("p", parses, parts);
  await rho.install("p", parses, { ...parts, ...V2 });
  await rho.call("p", { path: "large.html", raw: true });
  await times(2, () => rho.call("p", { path: "large.html" }));
  await rho.cli("records", "off");
  expect((await rho.call("p", { path: "small.html" })).error.message).toContain("1.0.0 crashes on the same calls");

  await rho.cli("records", "on");
  rho.save("p.ts", plugin("p", parses, { ...parts, version: "3.0.0" }));
  await rho.propose();
  const { replay } = (await rho.review()).changes[0];
  expect(replay).toMatchObject({ same: 1, crashes: [{ input: { path: "large.html" }, now: "crashes" }] });
});

test("where the earlier build asks for what wasn't recorded, nothing can be told, and it is back", async () => {
  await using rho = await startRho();
  await rho.install("p", `await call.storage.get("settings"); ${PARSES}`);
  await rho.install("p", ALSO_CRASHES, V2);
  await times(3, () => rho.call("p", BAD_URL));
  expect(await standing(rho)).toMatchObject({ version: "1.0.0" });
});

test("a gate and a subscriber are tried too, wherever the earlier build has them", async () => {
  await using rho = await startRho();
  const gate = 'ctx.gate(["target"], ({ input }) => { if (input.gate) throw new Error("gate"); });';
  const subscriber = 'ctx.on("tool.start", ({ input }) => { if (input.heard) throw new Error("subscriber"); });';
  const others = 'ctx.gate(["absent"], () => {}); ctx.on("generation.activated", () => {});';
  rho.save("target.ts", plugin("target", "return 1;"));
  await rho.install("p", "return 1;", { setup: others + gate + subscriber });
  await rho.install("p", "return 2;", { setup: gate + subscriber + others, ...V2 });
  for (const input of [{ gate: true }, { gate: true }, { heard: true }]) await rho.call("target", input);
  await rho.close();
  expect((await rho.json("status")).plugins[0]).toMatchObject({ version: "2.0.0", probation: { crashes: 3 } });
});
