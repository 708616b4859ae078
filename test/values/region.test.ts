// A plugin's dates and numbers follow the user's TZ and LANG. Examples and replays don't depend on who runs them.
import { afterAll, beforeAll, expect, test } from "vitest";
import { findRegion } from "../../sandbox/region.ts";
import { overStdio } from "../mcp/support.ts";
import { plugin, project } from "../support/rho.ts";

const BERLIN = { TZ: "Europe/Berlin", LANG: "de_DE.UTF-8" };
const HONOLULU = { TZ: "Pacific/Honolulu", LANG: "de_DE.UTF-8", LC_ALL: "en_GB.UTF-8" };
const IN_BERLIN = [1, "1.1.2026", "1.234,5", "de-DE"];
const IN_HONOLULU = [31, "31/12/2025", "1,234.5", "en-GB"];

const BODY = `const day = new Date(input.at ?? Date.now());
  return [day.getDate(), day.toLocaleDateString(), (1234.5).toLocaleString(), navigator.language];`;
const EXAMPLES = [
  { input: {}, now: "2025-12-31T23:30:00Z", output: [31, "12/31/2025", "1,234.5", "en-US"] },
  { input: {}, now: "2026-01-01T00:30:00", timeZone: "Europe/Berlin", locale: "de-DE", output: IN_BERLIN },
];
const source = (version) =>
  plugin("day", BODY, { version }).replace(/(?<=examples: ).*(?=,\n)/, JSON.stringify(EXAMPLES));
const INPUT = { at: "2025-12-31T23:30:00Z" };

const at = project();
async function json(region, ...args) {
  const { stdout } = await at.begin([...args, "--json"], { env: { ...at.env, ...region } }).done;
  return JSON.parse(stdout);
}

beforeAll(async () => {
  at.save("day.ts", source("1.0.0"));
  const { problems, proposal } = await json(BERLIN, "propose");
  expect(problems).toEqual([]);
  await json({}, "approve", "--digest", proposal.digest);
});
afterAll(() => at[Symbol.dispose]());

test("a call, a trial and an MCP client's call are in the user's region", async () => {
  expect((await json(HONOLULU, "call", "day", JSON.stringify(INPUT))).output).toEqual(IN_HONOLULU);
  expect(await json(BERLIN, "try", "day", JSON.stringify(INPUT))).toMatchObject({ output: IN_BERLIN });
  await using client = await overStdio({ ...at, env: { ...at.env, ...BERLIN } });
  expect(await client.data("day", INPUT)).toEqual({ result: IN_BERLIN });
});

test("a replay is in the region of the recorded call", async () => {
  await json(BERLIN, "call", "day", JSON.stringify({ at: "2026-06-30T23:30:00Z" }));
  at.save("day.ts", source("1.0.1"));
  expect((await json({ TZ: "Asia/Tokyo", LANG: "ja_JP.UTF-8" }, "propose")).problems).toEqual([]);
  const [{ replay }] = (await json({}, "review")).changes;
  expect(replay.different).toBe(0);
  expect(replay.same).toBeGreaterThan(0);
});

test("an empty variable counts as unset", () => {
  expect(findRegion({ TZ: "UTC", LC_ALL: "", LANG: "fr_FR.UTF-8" }).locale).toBe("fr_FR.UTF-8");
  expect(findRegion({ TZ: "UTC", LANG: "" }).locale).toBe("en-US");
});
