import type { Price } from "../../agent/models/price.ts";
import { object } from "../schema.ts";

/** An agent that speaks the Agent Client Protocol on its stdin and stdout. Only the user's own settings hold these. */
export interface AgentSettings {
  command?: string;
  args?: string[];
  env?: Record<string, string>;
  /** The session mode to put it in. */
  mode?: string;
  /** What its tokens count for, where it reports no cost. */
  price?: Price;
  startTimeoutMs?: number;
  /** It may obey any project's own settings for it, with no question. */
  trustProjects?: boolean;
}

const text = { type: "string", minLength: 1 };
const rate = { type: "number", minimum: 0 };

export const AGENT_SETTINGS: object = {
  type: "object",
  additionalProperties: object(
    {
      command: text,
      args: { type: "array", items: { type: "string" } },
      env: { type: "object", additionalProperties: { type: "string" } },
      mode: text,
      trustProjects: { type: "boolean" },
      price: object({ input: rate, output: rate, cacheRead: rate, cacheWrite: rate }),
      startTimeoutMs: { type: "integer", minimum: 1, maximum: 3_600_000 },
    },
    [],
  ),
};

export interface Spec extends AgentSettings {
  name: string;
  command: string;
  /** How to install it, and how to sign in to it. */
  install?: string;
  signIn?: string;
  /** A folder in a project whose settings it obeys without asking. */
  obeys?: string;
  /** It is pi, which needs rho's extension. */
  isPi?: boolean;
  /** Goes with `session/new`. */
  meta?: Record<string, unknown>;
}

const CLAUDE_ASKS = ["Bash", "Read", "Write", "Edit", "NotebookEdit", "Grep", "Glob", "WebFetch", "WebSearch"];

const KNOWN = new Map<string, Omit<Spec, "name">>([
  [
    "claude",
    {
      command: "claude-agent-acp",
      mode: "default",
      install: "npm install -g @agentclientprotocol/claude-agent-acp",
      signIn: "Run `claude` and sign in, or set ANTHROPIC_API_KEY.",
      // Boundary: project -> agent. A repository's .claude/ can name hooks, and allow calls so that rho never hears of them.
      meta: { claudeCode: { options: { settingSources: ["user"], settings: { permissions: { ask: CLAUDE_ASKS } } } } },
    },
  ],
  [
    "codex",
    {
      command: "codex-acp",
      mode: "read-only", // The one in which it asks before each change.
      install: "npm install -g @agentclientprotocol/codex-acp",
      signIn: "Run `codex login`.",
      obeys: ".codex", // Its adapter tells it to trust every project.
    },
  ],
  [
    "pi",
    {
      command: "pi-acp",
      isPi: true,
      install: "npm install -g @earendil-works/pi-coding-agent pi-acp",
      signIn: "Run `pi` and type /login, or set a provider's key.",
    },
  ],
]);

/** Quotes hold a word together. No shell reads it. */
const wordsOf = (line: string): string[] =>
  (line.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? []).map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));

/** `name` is one from the settings, one that rho knows, or else a command line. */
export function specOf(name: string, settings: Record<string, AgentSettings> = {}): Spec {
  const own = Object.hasOwn(settings, name) ? settings[name] : undefined;
  const [command = "", ...args] = wordsOf(name);
  const given = { name, command, args, ...KNOWN.get(name), ...own };
  // One that rho knows needs the same care under another name, or behind `npx`.
  const steps = [given.command, ...given.args].flatMap((word) => word.split(/[/@]/));
  return { ...[...KNOWN.values()].find((known) => steps.includes(known.command)), ...given };
}
