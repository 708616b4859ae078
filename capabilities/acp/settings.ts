// Describes the other agents that rho can drive. Each speaks the Agent Client Protocol on its stdin and stdout.
import * as Type from "typebox/type";
import { dictionary, strictObject } from "../../base/schema.ts";

const text = Type.Optional(Type.String({ minLength: 1 }));
const rate = Type.Number({ minimum: 0 });

/** One entry of `runtimes`. Only the user's settings hold these, and never a project's. */
const AGENT = strictObject({
  command: text,
  args: Type.Optional(Type.Array(Type.String())),
  env: Type.Optional(dictionary(Type.String())),
  mode: text,
  /** Skips the question that rho asks before it starts the agent in a project that has its `settingsFolder`. */
  trustProjects: Type.Optional(Type.Boolean()),
  /** Prices the agent's tokens when it reports no cost. */
  price: Type.Optional(strictObject({ input: rate, output: rate, cacheRead: rate, cacheWrite: rate })),
  startTimeoutMs: Type.Optional(Type.Integer({ minimum: 1, maximum: 3_600_000 })),
});

export const AGENT_SETTINGS = dictionary(AGENT);

export type AgentSettings = Type.Static<typeof AGENT>;

export interface AgentSpec extends AgentSettings {
  name: string;
  command: string;
  /** `install` and `signIn` are instructions for a person, shown in errors. */
  install?: string;
  signIn?: string;
  /** A folder in a project whose settings the agent obeys without asking. */
  settingsFolder?: string;
  /** The agent is pi, which needs rho's extension. */
  isPi?: boolean;
  /** Sent as the `_meta` of `session/new`. */
  meta?: Record<string, unknown>;
}

const CLAUDE_ASKS = ["Bash", "Read", "Write", "Edit", "NotebookEdit", "Grep", "Glob", "WebFetch", "WebSearch"];

const KNOWN = new Map<string, Omit<AgentSpec, "name">>([
  [
    "claude",
    {
      command: "claude-agent-acp",
      mode: "default",
      install: "npm install -g @agentclientprotocol/claude-agent-acp",
      signIn: "Run `claude` and sign in, or set ANTHROPIC_API_KEY.",
      // Boundary: project -> agent. Ignores the project's .claude/, which could run hooks or pre-approve calls.
      meta: { claudeCode: { options: { settingSources: ["user"], settings: { permissions: { ask: CLAUDE_ASKS } } } } },
    },
  ],
  [
    "codex",
    {
      command: "codex-acp",
      mode: "read-only", // In this mode, Codex asks before each change.
      install: "npm install -g @agentclientprotocol/codex-acp",
      signIn: "Run `codex login`.",
      settingsFolder: ".codex", // The adapter tells Codex to trust every project.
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

/** Splits a command line at spaces outside quotes. No shell is involved. */
const splitWords = (line: string): string[] =>
  (line.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? []).map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));

/** `name` is one from the settings, one that rho knows, or else a command line. */
export function resolveSpec(name: string, settings: Record<string, AgentSettings> = {}): AgentSpec {
  const own = Object.hasOwn(settings, name) ? settings[name] : undefined;
  const [command = "", ...args] = splitWords(name);
  const given = { name, command, args, ...KNOWN.get(name), ...own };
  // Matches by command too, so that `npx codex-acp` under any name gets the same safeguards as "codex".
  const steps = [given.command, ...given.args].flatMap((word) => word.split(/[/@]/));
  return { ...[...KNOWN.values()].find((known) => steps.includes(known.command)), ...given };
}
