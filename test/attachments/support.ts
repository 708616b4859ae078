import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createRho } from "../../app/index.ts";
import { hello, memoryStore, startEveryHost } from "../models/support.ts";
import { project } from "../support/rho.ts";
import { writeFiles } from "../support/scratch.ts";

export const keysOf = (...providers) =>
  Object.fromEntries(providers.map((name) => [name, { type: "api_key", key: `sk-${name}-key-of-the-test` }]));

/** A project, a mock that stands in for every provider, and a way to open the library on both. */
export async function startWorld({
  files = {},
  home = {},
  answer = hello,
  keys = keysOf("anthropic", "openai", "google"),
} = {}) {
  const at = project(files);
  writeFiles(at.home, home);
  const hosts = await startEveryHost(answer);
  const [opened, events] = [[], []];
  const listener = { name: "listener", setup: (ctx) => void ctx.on("*", (event) => events.push(event)) };
  const filesNamed = (pattern) => globSync(pattern, { cwd: at.home }).map((file) => join(at.home, file));
  const kept = (pattern) =>
    filesNamed(pattern)
      .map((file) => readFileSync(file, "utf8"))
      .join("");
  return {
    ...at,
    hosts,
    events,
    requests: hosts.requests,
    /** The last request's body, as text. */
    sent: () => JSON.stringify(hosts.requests.at(-1).body),
    heard: (type) => events.filter((event) => event.type === type),
    sessionFiles: () => filesNamed("**/sessions/*.jsonl"),
    sessions: () => kept("**/sessions/*.jsonl"),
    audit: () => kept("**/audit*.jsonl"),
    async open(agent = {}, ...capabilities) {
      const options = { cwd: at.root, home: at.home, credentials: memoryStore(keys), agent };
      opened.push(await createRho({ ...options, capabilities: [listener, ...capabilities] }));
      return opened.at(-1);
    },
    async [Symbol.asyncDispose]() {
      for (const rho of opened) await rho.close();
      await hosts[Symbol.asyncDispose]();
      at[Symbol.dispose]();
    },
  };
}
