import { randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { invalidInput } from "../../base/errors.ts";
import { orUndefined } from "../../base/fallback.ts";
import type { Project } from "./project.ts";

const TOKEN = /^[\x21-\x7e]{16,4096}$/;

function requireToken(token: string, source: string, remedy: string): string {
  if (TOKEN.test(token)) return token;
  throw invalidInput(`${source} can't be a token, which has 16 to 4,096 ASCII characters and no space.`, remedy);
}

/** Returns the bearer token of `rho mcp --http`: RHO_MCP_TOKEN, or else the project's own, made on first use. */
export function loadMcpToken({ state }: Project, env: NodeJS.ProcessEnv): { token: string; file?: string } {
  const given = env.RHO_MCP_TOKEN;
  if (given !== undefined)
    return { token: requireToken(given.trim(), "RHO_MCP_TOKEN", "`openssl rand -hex 32` makes a good one.") };
  const file = join(state, "mcp-token");
  const fresh = `${randomBytes(32).toString("base64url")}\n`;
  orUndefined(() => writeFileSync(file, fresh, { flag: "wx", mode: 0o600 }), "EEXIST");
  const stored = readFileSync(file, "utf8").trim();
  return { token: requireToken(stored, `What ${file} holds`, "Delete it to get a new one."), file };
}
