// MCP's own suite, against `rho mcp --http`. docs/reference/mcp-conformance.md says what must pass.
import { once } from "node:events";
import { globSync, mkdtempSync, readFileSync } from "node:fs";
import { createServer, type RequestListener, request } from "node:http";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { afterAll, beforeAll, expect, test } from "vitest";
import { start, startRho } from "../support/rho.ts";
import { fixtureTools } from "./fixture-tools.ts";
import peers from "./package.json" with { type: "json" };

const SUITE = join(import.meta.dirname, "node_modules/@modelcontextprotocol/conformance/dist/index.js");
const REVISIONS = ["2025-11-25", "2026-07-28"];
const TOKEN = "a-token-for-the-conformance-suite";

const PAGE = readFileSync(join(import.meta.dirname, "../../docs/reference/mcp-conformance.md"), "utf8");

/** The names in the first column of the table under that heading. */
function named(heading: string) {
  const [section] = PAGE.split(`## ${heading}\n`)[1].split("\n## ");
  return section.match(/^\| `[^|]+/gm).flatMap((cell) => cell.match(/(?<=`)[\w-]+(?=`)/g));
}

const PASSING = named("What passes");
const EXCUSED_CHECKS = named("Checks that don't apply");

const stack = new AsyncDisposableStack();
afterAll(() => stack.disposeAsync());
let rho: Awaited<ReturnType<typeof startRho>>;
/** The revisions of each server scenario that the suite has. */
let scenarios: Map<string, string[]>;
const urls: Record<string, string> = {};

/** Gives the host and port. */
async function listen(answer: RequestListener) {
  const server = createServer(answer);
  await once(server.listen(0, "127.0.0.1"), "listening");
  stack.defer(() => server.close().closeAllConnections());
  return `127.0.0.1:${server.address().port}`;
}

/** The suite can't send a token, so it goes through a proxy that adds one and changes no other header. */
async function serve(...flags: string[]) {
  const env = { ...rho.env, RHO_MCP_TOKEN: TOKEN };
  const server = stack.use(rho.begin(["mcp", "--http", "--port", "0", "--json", ...flags], { env }));
  await server.sees("}\n");
  const { url } = JSON.parse(server.seen.stdout);
  const proxy = await listen((incoming, outgoing) => {
    const headers = [...incoming.rawHeaders, "Authorization", `Bearer ${TOKEN}`];
    const onward = request(url, { method: incoming.method, headers }, (answer) => {
      outgoing.writeHead(answer.statusCode, answer.rawHeaders).flushHeaders();
      pipeline(answer, outgoing, () => undefined);
    });
    incoming.pipe(onward).on("error", () => outgoing.destroy());
    outgoing.on("close", () => onward.destroy());
  });
  return `http://${proxy}/mcp`;
}

const suite = (...args: string[]) => start([process.execPath, SUITE, ...args], { cwd: rho.base, env: rho.env }).done;

beforeAll(async () => {
  rho = stack.use(await startRho());
  const listing = suite("list", "--server");
  let changes = 0;
  // Generation 2 has a spare tool that generation 1 lacks.
  const changer = await listen(async (_, response) => {
    await rho.rollback({ generation: 1 + (changes++ % 2) });
    response.end("Changed");
  });
  rho.save("fixtures.ts", fixtureTools(changer));
  await rho.approveAll();
  await rho.install("spare", "return null;");
  [urls.sessions, urls.frozen] = await Promise.all([serve(), serve("--frozen")]);
  const listed = (await listing).stdout.matchAll(/^ +- (\S+)(?: \[(.*)\])?/gm);
  scenarios = new Map([...listed].map(([, name, revisions = ""]) => [name, revisions.split(",")]));
});

test("the docs name each of the suite's server scenarios once, and its version", () => {
  expect([...PASSING, ...named("Scenarios that don't apply")].sort()).toEqual([...scenarios.keys()].sort());
  const isRun = (name: string) => REVISIONS.some((revision) => scenarios.get(name).includes(revision));
  expect(PASSING.filter((name) => !isRun(name))).toEqual([]);
  expect(PAGE).toContain(peers.dependencies["@modelcontextprotocol/conformance"]);
});

const RUNS = REVISIONS.flatMap((revision) => ["sessions", "frozen"].map((mode) => ({ revision, mode })));

test.for(RUNS)("what applies passes in $revision, $mode", async ({ revision, mode }) => {
  // All in one process, as starting it takes longer than the scenarios that don't apply take to fail.
  const folder = mkdtempSync(join(rho.base, "results-"));
  const since = (await rho.json("audit")).events.length;
  const { stderr } = await suite(
    "server",
    "--url",
    urls[mode],
    "--suite",
    "all",
    "--spec-version",
    revision,
    "-o",
    folder,
  );
  const checksOf = (name: string) => {
    const files = globSync(join(folder, `server-${name}-????-??-??T*/checks.json`));
    expect(files, `${name} has no results. ${stderr}`).toHaveLength(1);
    return JSON.parse(readFileSync(files[0], "utf8"));
  };

  const withoutSession = mode === "frozen" && revision < "2026" ? named("Scenarios that need a session") : [];
  for (const name of PASSING) {
    if (!scenarios.get(name).includes(revision) || withoutSession.includes(name)) continue;
    const checks = checksOf(name).filter(({ id, status }) => status !== "INFO" && !EXCUSED_CHECKS.includes(id));
    expect.soft(checks.length, name).toBeGreaterThan(0);
    expect
      .soft(
        checks.filter(({ status }) => status !== "SUCCESS"),
        name,
      )
      .toEqual([]);
  }

  // The suite would take `unknown_tool` for the text and for the error that it asks of these.
  const ended = (await rho.json("audit")).events.slice(since).filter(({ type }) => type === "tool.end");
  expect(ended.find(({ tool }) => tool === "test_simple_text")).toMatchObject({ ok: true });
  expect(ended.find(({ tool }) => tool === "test_error_handling")).toMatchObject({ error: { code: "tool_error" } });
  // This one doesn't apply only as long as a plugin's `x-mcp-header` is not passed on.
  if (revision >= "2026")
    expect(checksOf("http-custom-header-server-validation")[0]).toMatchObject({ id: "sep-2243-server-no-xmcp-tool" });
});
