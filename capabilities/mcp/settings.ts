import * as Type from "typebox/type";
import { RhoError } from "../../base/errors.ts";
import { dictionary, strictObject } from "../../base/schema.ts";

/** One server: a program, or the URL of one that speaks Streamable HTTP. */
export type ServerSettings = Type.Static<typeof ServerSettings>;
export const ServerSettings = strictObject({
  /** rho ignores this field. It is allowed so that entries can be copied from other programs' settings. */
  type: Type.Optional(Type.Enum(["stdio", "http"])),
  command: Type.Optional(Type.String()),
  args: Type.Optional(Type.Array(Type.String())),
  env: Type.Optional(dictionary(Type.String())),
  cwd: Type.Optional(Type.String()),
  url: Type.Optional(Type.String()),
  headers: Type.Optional(dictionary(Type.String())),
  timeoutMs: Type.Optional(Type.Integer({ minimum: 1, maximum: 3_600_000 })),
});

export const unavailable = (problem: string, remedy?: string): RhoError =>
  new RhoError("mcp_unavailable", { problem, remedy });

const SECRET_VARIABLE = /KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH|_PAT$/i;
const MIN_SECRET_CHARS = 6;

/** Fills in each `${NAME}` from the user's environment. It also returns the values that look like secrets. */
export function expandVariables(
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
