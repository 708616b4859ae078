// Runs a version for real, and notes what each call gave and what it left behind.
import { hash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import type { Rho } from "../../app/index.ts";
import type { Result } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import type { Stage } from "./stage.ts";
import type { MockRequest, Sources } from "./subject.ts";
import { applyEdit } from "./variants.ts";

export interface Observation {
  call: string;
  ms: number;
  /** A veto's words are left out: what counts of a gate is its decision. */
  result: Result | "vetoed";
  files: Record<string, string>;
  storage: Record<string, Json>;
  /** Those that change the server's state. */
  requests: object[];
}

/** The library has no way to read a plugin's storage, so the copy that runs for real gets one more tool. */
const STORAGE_TOOL = `ctx.tool({
  name: "bench_storage", description: "Gives all of the storage", parameters: { type: "object" },
  examples: [{ input: {} }], run: async (_, call) => Object.fromEntries(await call.storage.entries()),
});`;

const NOT_THE_PROJECT = [".rho", "rho.lock", ".git", "node_modules"];
const TIME = /\d{4}-\d\d-\d\dT[\d:.]{12}Z/g;
const ID = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/g;
const HOUR_MS = 3_600_000;
/** Every fixed date in the workloads is years further away than this. */
const NEAR_NOW_MS = 400 * 24 * HOUR_MS;

function readContent(file: string): string | Buffer {
  if (!file.endsWith(".db")) return readFileSync(file);
  using db = new DatabaseSync(file, { readOnly: true });
  const tables = db.prepare("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name").all();
  return JSON.stringify(tables.map(({ name }) => [name, db.prepare(`SELECT * FROM "${name}"`).all()]));
}

/** Maps each file to a hash of its bytes, or of its rows if it is a database. */
export function hashFiles(root: string, folder: string = ""): Record<string, string> {
  const files: Record<string, string> = {};
  for (const entry of readdirSync(join(root, folder), { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (NOT_THE_PROJECT.includes(path)) continue;
    if (entry.isDirectory()) Object.assign(files, hashFiles(root, path));
    else files[path] = hash("sha1", readContent(join(root, path)));
  }
  return files;
}

function describeRequest({ method, url, headers, body }: MockRequest): object {
  const { host: _host, connection: _connection, "content-length": _length, ...chosen } = headers;
  url.searchParams.sort();
  // The body's keys are listed as text, so that gaining one is a difference: the server acts on it.
  const keys = typeof body === "object" && body !== null ? Object.keys(body).sort() : undefined;
  return { method, url: url.pathname + url.search, headers: chosen, body, keys: keys?.join() };
}

/**
 * Replaces what varies from run to run, in all that one call gave. A time keeps the call that made it, and its exact
 * distance from that call's other times. An id stays apart from other ids.
 */
function createNormalizer(): <T>(value: T) => T {
  const labels = new Map<string, string>();
  let calls = 0;
  let ids = 0;
  return (value) => {
    calls++;
    const text = JSON.stringify(value);
    const findNew = (pattern: RegExp): string[] => [...new Set(text.match(pattern))].filter((one) => !labels.has(one));
    const now = Date.now();
    const times = findNew(TIME).filter((time) => Math.abs(Date.parse(time) - now) < NEAR_NOW_MS);
    const [nearest = now] = times.map(Date.parse).sort((a, b) => Math.abs(a - now) - Math.abs(b - now));
    const hours = Math.round((nearest - now) / HOUR_MS);
    for (const time of times) labels.set(time, `<call ${calls} + ${hours} h + ${Date.parse(time) - nearest} ms>`);
    for (const id of findNew(ID)) labels.set(id, `<id ${++ids}>`);
    const relabel = (found: string): string => labels.get(found) ?? found;
    return JSON.parse(text.replace(TIME, relabel).replace(ID, relabel));
  };
}

async function readStorage(rho: Rho): Promise<Record<string, Json>> {
  const result = await rho.call("bench_storage");
  return result.ok ? (result.output as Record<string, Json>) : {};
}

/**
 * Approves the version in a fresh copy of the project and of rho's state, and runs the workload. With `andAgain`, it
 * then makes the same calls on the project as it is at the proposal.
 */
export async function* observe(stage: Stage, sources: Sources, andAgain: boolean = false): AsyncGenerator<Observation> {
  await stage.reset();
  await using rho = await stage.open();
  await stage.approve(rho, applyEdit(sources, [["  setup(ctx) {", `  setup(ctx) { ${STORAGE_TOOL}`]]));
  const normalize = createNormalizer();
  // This also starts the worker, so that the first call's time is its own.
  let storage = await readStorage(rho);
  const { use, afterwards } = stage.startWorkload();
  const steps = andAgain ? [...use, ...afterwards, ...use.filter((step) => "tool" in step)] : use;
  for await (const { tool, input, result, ms } of stage.run(rho, steps)) {
    const requests = stage.server.takeRequests().filter(({ method }) => method !== "GET" && method !== "HEAD");
    // A deleted key stays listed, or a version that keeps it would seem only to have gained one.
    storage = {
      ...Object.fromEntries(Object.keys(storage).map((key) => [key, "<deleted>"])),
      ...(await readStorage(rho)),
    };
    yield normalize({
      call: `${tool} ${JSON.stringify(input)}`,
      ms,
      result: !result.ok && result.error.code === "vetoed" ? "vetoed" : result,
      files: hashFiles(stage.root),
      storage,
      requests: requests.map(describeRequest),
    });
  }
}
