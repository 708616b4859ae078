// Plugins that do whatever steps their input lists, and a server at which a call can be made to wait.
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer } from "node:http";
import { join, relative } from "node:path";
import { plugin, startRho } from "../support/rho.ts";
import { writeFiles } from "../support/scratch.ts";

/** A request waits until the test opens the gate of that name. */
async function startServer() {
  const requests: string[] = [];
  const gates = new Map();
  const gate = (name: string) => {
    if (!gates.has(name)) gates.set(name, { reached: Promise.withResolvers(), opened: Promise.withResolvers() });
    return gates.get(name);
  };
  const server = createServer(async ({ method, url }, response) => {
    const [name] = url.slice(1).split("?");
    const number = requests.push(`${method} ${name}`);
    gate(name).reached.resolve();
    await gate(name).opened.promise;
    response.end(String(number));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    host: `127.0.0.1:${server.address().port}`,
    reached: (name: string) => gate(name).reached.promise,
    open: (name: string) => gate(name).opened.resolve(),
    count: (request: string) => requests.filter((one) => one === request).length,
    close: () => server.close().closeAllConnections(),
  };
}

const MORE_STEPS = {
  runner: 'sh: async (script) => (await call.exec("sh", ["-c", script])).stdout,',
  work: `tool: (name, input) => call.tool(name, input),
    // Keeps the last number that the tool gave, as if it had been loaded from that path.
    via: async (path, name, input) => void (seen[path] = Number(/(\\d+)\\D*$/.exec(JSON.stringify(await call.tool(name, input)))?.[1])),
    setVia: (name, key) => call.tool(name, { steps: [["set", key, seen[key] + 1]] }),
    attempt: (name, input) => call.tool(name, input).catch(() => "failed"),`,
};

const VIEWER = 'return fs.readFile(input.path as string, "utf8");';

const bodyFor = (host: string, more = "") => `
  const request = (method: string) => async (name: string) => void (await fetch("http://${host}/" + name, { method }));
  const newKey = async () =>
    crypto.subtle.exportKey("raw", ((await crypto.subtle.generateKey("Ed25519", true, ["sign"])) as any).publicKey);
  const seen: Record<string, number> = {};
  const steps: Record<string, (...args: any[]) => unknown> = {
    read: (path) => fs.readFile(path, "utf8"),
    write: (path, text) => fs.writeFile(path, text),
    append: (path, text) => fs.appendFile(path, text),
    mkdir: async (path) => void (await fs.mkdir(path, { recursive: true })),
    rm: (path) => fs.rm(path, { recursive: true }),
    rename: (from, to) => fs.rename(from, to),
    ls: (path) => fs.readdir(path),
    load: async (path) => void (seen[path] = Number(await fs.readFile(path, "utf8"))),
    save: (path) => fs.writeFile(path, String(seen[path] + 1)),
    addFile: async (folder) => fs.writeFile(folder + "/" + (await fs.readdir(folder)).length, ""),
    get: async (key) => (seen[key] = (await call.storage.get<number>(key)) ?? 0),
    set: (key, value) => call.storage.set(key, value ?? seen[key] + 1),
    keys: (prefix) => call.storage.list(prefix),
    addKey: async (prefix) => call.storage.set(prefix + (await call.storage.list(prefix)).length, 1),
    GET: request("GET"),
    POST: request("POST"),
    // Its request has a random id and a new key, and its reply says how many requests the server has had.
    order: async (name) => (await fetch("http://${host}/" + name + "?" + crypto.randomUUID(), { method: "POST", body: await newKey() })).text(),
    report: (name, key) => request("POST")(name + "?" + seen[key]),
    log: (text, key) => console.log(text, seen[key]),
    progress: (text) => call.progress(text),
    exists: (path) => fs.access(path).then(() => true, () => false),
    ${more}
    each: async (some) => {
      const answers = [];
      for (const [name, ...args] of some) answers.push(await Promise.try(steps[name], ...args).catch((e) => e.code));
      return answers;
    },
    together: (...some) => Promise.all(some.map(([name, ...args]) => steps[name](...args))),
    fail() { throw new ToolError("Asked to fail."); },
    crash() { throw new Error("Asked to crash."); },
    spin() { for (;;); },
  };
  let last: unknown;
  for (const [name, ...args] of input.steps as any[]) last = await steps[name](...args);
  return (last ?? null) as any;`;

/** `work` and `peer` use files and storage, `runner` also runs programs, `viewer` can't write files, and `brief` has little time. */
export async function startWorld(options = {}, only?: string[]) {
  const server = await startServer();
  const rho = await startRho({}, options);
  const common = `read: ["**"], write: ["data/**"], net: ["${server.host}"]`;
  for (const [name, fields] of Object.entries({
    work: `permissions: { ${common}, tools: ["peer", "runner", "viewer", "read", "write"] },`,
    peer: `permissions: { ${common} },`,
    viewer: `permissions: { read: ["**"] },`,
    runner: `permissions: { ${common}, exec: ["sh"] }, limits: { timeoutMs: 50_000 },`,
    brief: `permissions: { ${common} }, limits: { timeoutMs: 1000 },`,
  })) {
    if (only && !only.includes(name)) continue;
    const top = 'import * as fs from "node:fs/promises";';
    const body = name === "viewer" ? VIEWER : bodyFor(server.host, MORE_STEPS[name]);
    rho.save(`${name}.ts`, plugin(name, body, { fields, top }));
  }
  await rho.approveAll();
  const data = join(rho.root, "data");
  return {
    ...rho,
    server,
    run: (tool: string, ...steps: unknown[][]) => rho.call(tool, { steps }),
    read: (path: string) => fs.readFileSync(join(rho.root, path), "utf8"),
    /** Makes `data/` hold these and nothing else. */
    reset(files: Record<string, string> = {}) {
      fs.rmSync(data, { recursive: true, force: true });
      fs.mkdirSync(data);
      writeFiles(data, files);
    },
    tree: () => readTree(data),
    async [Symbol.asyncDispose]() {
      server.close();
      await rho[Symbol.asyncDispose]();
    },
  };
}

/** Each path under a folder, with its mode and what it holds. */
export function readTree(folder: string): Record<string, string> {
  const entries = fs.readdirSync(folder, { recursive: true, withFileTypes: true }).map((entry) => {
    const path = join(entry.parentPath, entry.name);
    const content = entry.isFile() ? fs.readFileSync(path, "utf8") : entry.isDirectory() ? "" : fs.readlinkSync(path);
    return [relative(folder, path), `${fs.lstatSync(path).mode.toString(8)} ${content}`];
  });
  return Object.fromEntries(entries);
}

/** Makes that many calls at once, and gives the errors of those that failed. */
export async function errorsOf(count: number, call: (index: number) => Promise<{ error?: unknown }>) {
  const results = await Promise.all(Array.from({ length: count }, (_, index) => call(index)));
  return results.flatMap(({ error }) => error ?? []);
}
