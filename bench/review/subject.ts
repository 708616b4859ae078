// A subject is a plugin, the way it is used, and a catalogue of edits to it.
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import type { IncomingHttpHeaders } from "node:http";
import { dirname, join } from "node:path";
import type { Result } from "../../base/errors.ts";
import { ROOT } from "../../scripts/fresh.js";
import type { Random } from "./random.ts";

/** Maps each path under the plugins folder to its text. */
export type Sources = Record<string, string>;

/** Replacements, in order. Each old text must occur exactly once in the plugin's sources. */
export type Edit = [old: string, text: string][];

export interface Call {
  tool: string;
  input: object | ((earlier: Result[]) => object);
}

/** What a person or another program does to the project or to the server. */
export type Change = (root: string) => void;
export type Step = Call | Change;

export interface MockRequest {
  method: string;
  url: URL;
  headers: IncomingHttpHeaders;
  body: unknown;
}

export interface MockReply {
  status?: number;
  headers?: Record<string, string>;
  body: unknown;
  delayMs?: number;
}

export interface Workload {
  /** Makes the project, and the storage that older calls left. These calls are not recorded. */
  setUp: Step[];
  /** The recorded use. */
  use: Step[];
  /** Happens between the last call and the proposal. */
  afterwards: Change[];
  respond?(request: MockRequest): MockReply;
}

export interface Subject {
  name: string;
  effect: "files" | "HTTP" | "programs" | "storage" | "SQLite" | "gates" | "clock and randomness";
  sources: Sources;
  /** The host that the mock server stands in for, and the secret that the plugin sends to it. */
  server?: { host: string; secret: string };
  createWorkload(random: Random): Workload;
  /** Edits that are meant to be harmless, and edits that are meant to break something. Only running them decides. */
  rewrites: Record<string, Edit>;
  breaks: Record<string, Edit>;
  /** Breaks that are proposed right after the named rewrite is approved, with no call in between. */
  breaksAfter?: Record<string, [rewrite: string, Edit]>;
}

export const SECRET = "bench-7f3a9c1e5b2d8046";

function readSources(folder: string, name: string): Sources {
  const paths = readdirSync(folder, { recursive: true, encoding: "utf8" });
  const own = paths.filter((path) => path.endsWith(".ts") && (path === `${name}.ts` || dirname(path) === name));
  return Object.fromEntries(own.sort().map((path) => [path, readFileSync(join(folder, path), "utf8")]));
}

export const readShipped = (name: string): Sources => readSources(join(ROOT, "plugins"), name);
export const readPlugin = (name: string): Sources => readSources(join(import.meta.dirname, "plugins"), name);

export const call = (tool: string, input: Call["input"] = {}): Call => ({ tool, input });

/** `null` removes a file. */
export const write =
  (files: Record<string, string | null>): Change =>
  (root) => {
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(join(root, path)), { recursive: true });
      if (text === null) rmSync(join(root, path));
      else writeFileSync(join(root, path), text);
    }
  };

/** Runs git with a fixed author and date, so that a commit has the same id in every copy of the project. */
export const git =
  (args: string[], author: string = "Ada", day: number = 0): Change =>
  (root) => {
    const date = new Date(Date.UTC(2020, 0, 1 + day)).toISOString();
    const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1", GIT_AUTHOR_DATE: date, GIT_COMMITTER_DATE: date };
    const settings = [`user.name=${author}`, "user.email=team@example.com", "maintenance.auto=false"];
    execFileSync("git", [...settings.flatMap((one) => ["-c", one]), ...args], { cwd: root, env, stdio: "pipe" });
  };
