// The user's own settings, in `RHO_HOME/settings.json`. Flags and the library's options override them.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as Type from "typebox/type";
import { CONSULT_SETTINGS } from "../agent/consult/question.ts";
import { THINKING_LEVELS } from "../agent/options.ts";
import { denied, errorCode, errorMessage, RhoError } from "../base/errors.ts";
import { dictionary, optionalFields } from "../base/schema.ts";
import { listMismatches } from "../base/validate.ts";
import { AGENT_SETTINGS } from "../capabilities/acp/settings.ts";
import { ImageSettings } from "../capabilities/images/images.ts";
import { ServerSettings } from "../capabilities/mcp/settings.ts";
import { findRouteProblems, ROUTES } from "../capabilities/routing/routes.ts";
import { ShellSettings } from "../capabilities/shell/environment.ts";
import { WebSettings } from "../capabilities/web/settings.ts";

const SETTINGS = optionalFields({
  capabilities: Type.Array(Type.String()),
  web: WebSettings,
  consult: CONSULT_SETTINGS,
  images: ImageSettings,
  mcpServers: dictionary(ServerSettings),
  model: Type.String(),
  baseUrl: Type.String(),
  memories: Type.Boolean(),
  shell: ShellSettings,
  thinking: Type.Enum(THINKING_LEVELS),
  budgetTokens: Type.Integer({ minimum: 0 }),
  budgetUsd: Type.Number({ minimum: 0 }),
  dailyTokens: Type.Integer({ minimum: 0 }),
  /** `null` removes the default limit. */
  dailyUsd: Type.Unsafe<number | null>({ type: ["number", "null"], minimum: 0 }),
  fallbackModel: Type.String(),
  compactThreshold: Type.Number({ exclusiveMinimum: 0, maximum: 1 }),
  maxTurns: Type.Integer({ minimum: 1 }),
  maxRetries: Type.Integer({ minimum: 0 }),
  rateLimitWaitMs: Type.Integer({ minimum: 0, maximum: 86_400_000 }),
  runtime: Type.String({ minLength: 1 }),
  runtimes: AGENT_SETTINGS,
  routes: ROUTES,
});

export type Settings = Type.Static<typeof SETTINGS>;

export function readSettings(home: string): Settings {
  const file = join(home, "settings.json");
  const invalid = (why: string): RhoError =>
    new RhoError("invalid_settings", {
      problem: `${file} can't be used: ${why}.`,
      remedy: `Fix or delete it. It is a JSON object in UTF-8, with any of: ${Object.keys(SETTINGS.properties).join(", ")}.`,
    });
  let untrusted: unknown;
  try {
    untrusted = JSON.parse(new TextDecoder().decode(readFileSync(file)).trim() || "{}");
  } catch (error) {
    if (errorCode(error) === "ENOENT" || errorCode(error) === "ENOTDIR") return {};
    if (errorCode(error) !== "EACCES") throw invalid(errorMessage(error));
    throw denied(
      `This process may not read ${file}.`,
      "If it is in an agent's sandbox, a person should run rho outside it. Otherwise fix that file's permissions.",
    );
  }
  const problems = listMismatches(SETTINGS, untrusted, "it");
  if (problems.length === 0) problems.push(...findRouteProblems((untrusted as Settings).routes ?? []));
  if (problems.length > 0) throw invalid(problems.join("; "));
  return untrusted as Settings;
}
