import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Artifacts } from "../../agent/context/artifacts.ts";
import { Locks } from "../../base/sqlite/locks.ts";
import { loopTools } from "../../capabilities/loop-tools/loop-tools.ts";
import { startAgent } from "./support.ts";

export const call = (tool, input = {}) => ({ tool, input });

/** A script that plays `turns` in order and then says "Done.". `seen` keeps what each turn was given. */
export function playing(...turns) {
  const seen = [];
  const script = (turn) => {
    const next = turns[seen.push(turn) - 1] ?? { text: "Done." };
    return typeof next === "function" ? next(turn) : Array.isArray(next) ? { calls: next } : next;
  };
  return { script, seen, texts: (turn) => seen[turn].results.map(({ text }) => text) };
}

/** An agent with the loop's own tools, that keeps its sessions and artifacts in a scratch home. */
export function startKept({ home, root }, options, ...capabilities) {
  const locks = new Locks(join(home, "locks"));
  const artifacts = new Artifacts(join(home, "artifacts"));
  const sessions = { folder: join(home, "sessions"), cwd: root, tryLock: (name) => locks.tryTake(name) };
  return startAgent({ artifacts, sessions, ...options }, loopTools(artifacts), ...capabilities);
}

export const linesOf = (file) =>
  readFileSync(file, "utf8")
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));

/** A request's conversation, a line for each message. */
export const conversationOf = ({ body }) =>
  body.messages
    .filter(({ role }) => role !== "system" && role !== "developer")
    .map(
      ({ role, content }) =>
        `${role}: ${Array.isArray(content) ? content.map(({ text }) => text).join("") : (content ?? "")}`,
    );
