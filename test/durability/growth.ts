// Reloads a plugin and calls it for a long time, and measures all that could pile up.
import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { plugin } from "../support/rho.ts";
import { scratch, writeFiles } from "../support/scratch.ts";
import { startHost } from "./host.ts";
import { requireGone } from "./kills.ts";
import { sql, statePath } from "./state.ts";

/** Most calls only compute. Some log, read a file, write to storage or answer with an error. */
const bodyOf = (version: string) => `
  const { n } = input;
  if (n === undefined) return "${version}";
  if (n % 10 === 1) console.log("call", n);
  if (n % 10 === 2) await readFile("data.txt", "utf8");
  if (n % 10 === 3) await call.storage.set("last", n);
  if (n % 10 === 4) throw new ToolError("not this one");
  return { n };`;

const parts = { top: 'import { readFile } from "node:fs/promises";', fields: 'permissions: { read: ["data.txt"] },' };
const tenths = (value: number) => Math.round(value * 10) / 10;

/** Takes a sample after each of `stretches` equal parts of the work. */
export async function measureGrowth({ reloads, calls, stretches }) {
  using at = scratch({ "data.txt": "some data\n".repeat(20) });
  await using host = await startHost(at);
  await host.ask("start");
  const callsEach = calls / reloads;
  const samples = [];
  for (let reload = 1; reload <= reloads; reload++) {
    const version = `1.0.${reload}`;
    writeFiles(at.plugins, { "busy.ts": plugin("busy", bodyOf(version), { ...parts, version }) });
    const { proposal, problems } = await host.ask("propose");
    assert.deepEqual(problems, []);
    await host.ask("approve", { digest: proposal.digest });
    assert.deepEqual(await host.ask("call", "busy"), { ok: true, output: version });
    assert.deepEqual(await host.ask("repeat", "busy", callsEach), { ok: callsEach * 0.9, tool_error: callsEach * 0.1 });
    if (reload % (reloads / stretches) !== 0) continue;

    const heapMb = tenths(await host.ask("heapMb"));
    const members = host.members();
    const own = members.find(({ pid }) => pid === host.pid);
    const others = members.filter((member) => member !== own);
    const [{ bytes }] = sql(at, "SELECT page_count * page_size AS bytes FROM pragma_page_count, pragma_page_size");
    samples.push({
      reloads: reload,
      calls: reload * callsEach,
      heapMb,
      hostMb: Math.round(own.residentMb),
      childrenMb: Math.round(others.reduce((sum, { residentMb }) => sum + residentMb, 0)),
      handles: members.reduce((sum, { handles }) => sum + handles, 0),
      processes: members.length,
      databaseKb: bytes / 1024,
      walKb: Math.round(statSync(statePath(at, "state.db-wal")).size / 1024),
    });
  }
  const [{ records }] = sql(at, "SELECT count(*) AS records FROM records");
  assert.ok(records > 0 && statSync(statePath(at, "audit.jsonl")).size > 0, "recording and the audit log were on");
  await host.ask("close");
  await requireGone({ members: () => host.members().filter(({ pid }) => pid !== host.pid) });
  return samples;
}

/** What grew by more than is allowed between the first half of these samples and the second, peak against peak. */
export function grown(samples, allowed: Record<string, number>): string[] {
  const peak = (some, name) => Math.max(...some.map((sample) => sample[name]));
  const [early, late] = [samples.slice(0, samples.length / 2), samples.slice(samples.length / 2)];
  return Object.entries(allowed)
    .filter(([name, most]) => peak(late, name) - peak(early, name) > most)
    .map(([name]) => `${name} grew from ${peak(early, name)} to ${peak(late, name)}`);
}
