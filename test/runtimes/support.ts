import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { serveDrivenAgent } from "../../frontends/mcp/driven-agent.ts";
import { openApp } from "../support/app.ts";
import { project } from "../support/rho.ts";
import { writeFiles } from "../support/scratch.ts";

export const AGENT = join(import.meta.dirname, "agent.js");
const FAULTS = ["junk", "dies", "hangs", "signed-out"];

export const steps = (...list) => JSON.stringify(list);
export const command = (text) => ({ kind: "execute", rawInput: { command: text } });

function isAlive(pid) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

/** A project whose user has the agent as the runtime "test", and once more for each of its faults. */
export function withAgents(settings = {}, files = {}) {
  const at = project(files);
  const file = join(at.base, "pids");
  const entry = (...args) => ({ command: process.execPath, args: [AGENT, ...args], env: { PIDS: file } });
  const runtimes = { test: entry(), ...Object.fromEntries(FAULTS.map((fault) => [fault, entry(fault)])) };
  runtimes.hangs.startTimeoutMs = 1000;
  writeFiles(at.home, { "settings.json": JSON.stringify({ runtimes, ...settings }) });
  const pids = () => (existsSync(file) ? readFileSync(file, "utf8").trim().split("\n") : []);
  async function open(options = {}) {
    const events = [];
    const onEvent = (event) => events.push(event);
    const app = await openApp({
      cwd: at.root,
      home: at.home,
      agent: true,
      serveTools: (socket, agent) => serveDrivenAgent(app, socket, agent),
      onEvent,
      ...options,
    });
    /** Returns the results of the steps. */
    async function play(...list) {
      const result = await app.agent.prompt(steps(...list));
      return result.ok ? JSON.parse(result.output) : result;
    }
    const seen = (...types) => events.filter(({ type }) => types.includes(type));
    return { app, events, seen, play, [Symbol.asyncDispose]: () => app.close() };
  }
  return { ...at, open, pids, alive: () => pids().filter(isAlive) };
}
