import { fork } from "node:child_process";
import { once } from "node:events";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startSandbox } from "../support/sandbox.ts";
import { scratch } from "../support/scratch.ts";

const MODULES = {
  assert: "assert",
  asyncHooks: "async_hooks",
  consumers: "stream/consumers",
  domain: "domain",
  events: "events",
  fs: "fs",
  fsp: "fs/promises",
  nodeBuffer: "buffer",
  nodeCrypto: "crypto",
  nodeUrl: "url",
  os: "os",
  path: "path",
  perfHooks: "perf_hooks",
  querystring: "querystring",
  readline: "readline",
  stream: "stream",
  streamPromises: "stream/promises",
  stringDecoder: "string_decoder",
  timers: "timers/promises",
  util: "util",
  v8: "v8",
  vm: "vm",
  workerThreads: "worker_threads",
  zlib: "zlib",
};

/** Helpers for the snippets, in Node and in the plugin. `plain` converts values that JSON would change. */
const PRELUDE = `
const failure = (error, ...fields) =>
  Object.fromEntries(["name", "code", ...fields].map((field) => [field, plain(error?.[field])]));
const attempt = async (work, ...fields) => {
  try { return { returned: await work() }; } catch (error) { return { threw: failure(error, ...fields) }; }
};
const each = (list, work) => Array.fromAsync(list, (item) => work(item));
const failures = (works, ...fields) => each(works, (work) => attempt(work, ...fields));
function plain(value) {
  if (typeof value === "string") return value.replaceAll(process.cwd(), "<root>");
  if (value === null || typeof value === "boolean" || Number.isFinite(value)) return value;
  if (typeof value !== "object") return "<" + typeof value + " " + String(value) + ">";
  if (Array.isArray(value)) return Array.from(value, plain);
  if (value instanceof ArrayBuffer) return { ArrayBuffer: [...new Uint8Array(value)] };
  if (ArrayBuffer.isView(value) || value instanceof Map || value instanceof Set) {
    return { [value.constructor.name]: plain([...value]) };
  }
  if (value instanceof Date) return { Date: value.getTime() };
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, plain(item)]));
}`;

function wrapSnippet(snippet: string) {
  const imports = Object.entries(MODULES)
    .filter(([name]) => new RegExp(`\\b${name}[.(]`).test(snippet))
    .map(([name, module]) => `import ${name} from "node:${module}";`);
  return { imports: imports.join("\n"), body: `${PRELUDE}\nreturn plain(await (async () => {${snippet}})());` };
}

/**
 * Starts a sandbox and a plain Node process, each with its own copy of `files` and `links`. `origins` gives servers'
 * URLs, which the code finds in `input`. Returns a function that checks that code has the same result in both.
 */
export function startComparison({ files = {}, links = {}, origins = () => ({}) }) {
  let box: ReturnType<typeof startSandbox>;
  let nodeProject: ReturnType<typeof scratch>;
  let node: ReturnType<typeof fork>;

  beforeAll(() => {
    box = startSandbox(files);
    nodeProject = scratch(files);
    for (const { root } of [box, nodeProject]) {
      for (const [path, target] of Object.entries<string>(links)) symlinkSync(target, join(root, path));
    }
    node = fork(join(import.meta.dirname, "plain-node.js"), {
      cwd: nodeProject.root,
      env: {},
      execArgv: ["--no-warnings"],
    });
  });

  afterAll(async () => {
    node.kill();
    await box[Symbol.asyncDispose]();
    nodeProject[Symbol.dispose]();
  });

  return async function expectSame(job: { url: string; name?: string }, { imports, body }) {
    const input = origins();
    const net = Object.values<string>(input).map((origin) => new URL(origin).host);
    node.send({ ...job, input });
    const [[expected], outcome] = await Promise.all([
      once(node, "message"),
      box.run(body, { imports, input, permissions: { read: ["**"], write: ["**"], net } }),
    ]);
    expect(expected.error, "the code must work in Node").toBeUndefined();
    expect(outcome.error).toBeUndefined();
    expect(outcome.output).toEqual(expected.output);
  };
}

/** Makes a test of each snippet: the body of an async function, which must return the same in a plugin as in Node. */
export function sameAsNode(snippets: Record<string, string>, setup = {}) {
  const expectSame = startComparison(setup);
  test.each(Object.entries(snippets))("%s", (_name, snippet) => {
    const { imports, body } = wrapSnippet(snippet);
    const source = `${imports}\nexport default async (input) => {${body}}`;
    return expectSame({ url: `data:text/javascript,${encodeURIComponent(source)}` }, { imports, body });
  });
}
