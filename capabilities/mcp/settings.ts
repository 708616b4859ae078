import { RhoError } from "../../base/errors.ts";
import { object } from "../schema.ts";

/** One server: a program, or the URL of one that speaks Streamable HTTP. */
export interface ServerSettings {
  command?: string;
  args?: string[];
  env?: Record<string, string>;
  cwd?: string;
  url?: string;
  headers?: Record<string, string>;
  timeoutMs?: number;
}

const text = { type: "string" };
const named = { type: "object", additionalProperties: text };

export const MCP_SETTINGS: object = {
  type: "object",
  additionalProperties: object(
    {
      // Other programs' settings have it, and entries are copied from them.
      type: { enum: ["stdio", "http"] },
      command: text,
      args: { type: "array", items: text },
      env: named,
      cwd: text,
      url: text,
      headers: named,
      timeoutMs: { type: "integer", minimum: 1, maximum: 3_600_000 },
    },
    [],
  ),
};

export const unavailable = (problem: string, remedy?: string): RhoError =>
  new RhoError("mcp_unavailable", { problem, remedy });

const SECRET_VARIABLE = /KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH|_PAT$/i;
const MIN_SECRET_CHARS = 6;

/** Fills in each `${NAME}` from the user's environment, and gives those that look like secrets, to be redacted. */
export function expand(
  settings: ServerSettings,
  env: NodeJS.ProcessEnv,
): { settings: ServerSettings; secrets: Map<string, string> } {
  if (!settings.command === !settings.url) throw unavailable("it needs either a command or a url.");
  const secrets = new Map<string, string>();
  const fill = (value: string): string =>
    value.replace(/\$\{(\w+)\}/g, (_, name: string) => {
      const found = env[name];
      if (found === undefined) throw unavailable(`it needs the variable ${name}, which is not set.`);
      if (SECRET_VARIABLE.test(name) && found.length >= MIN_SECRET_CHARS) secrets.set(name, found);
      return found;
    });
  const fillAll = (values: Record<string, string> = {}): Record<string, string> =>
    Object.fromEntries(Object.entries(values).map(([name, value]) => [name, fill(value)]));
  const { command, args = [], url, headers } = settings;
  const filled = {
    ...settings,
    command: command && fill(command),
    args: args.map(fill),
    env: fillAll(settings.env),
    url: url && fill(url),
    headers: fillAll(headers),
  };
  return { settings: filled, secrets };
}
