import { readFileSync } from "node:fs";
import { join } from "node:path";
import { CONSULT_SETTINGS, type ConsultSettings } from "../agent/consult/question.ts";
import { type LoopOptions, THINKING_LEVELS, type Thinking } from "../agent/options.ts";
import { errorCode, errorMessage, RhoError } from "../base/errors.ts";
import { dictionary } from "../base/schema.ts";
import { mismatches } from "../base/validate.ts";
import { AGENT_SETTINGS, type AgentSettings } from "../capabilities/acp/settings.ts";
import { ImageSettings } from "../capabilities/images/images.ts";
import { ServerSettings } from "../capabilities/mcp/settings.ts";
import { findRouteProblems, ROUTES, type Route } from "../capabilities/routing/routes.ts";
import { ShellSettings } from "../capabilities/shell/environment.ts";
import { WebSettings } from "../capabilities/web/settings.ts";

/** Those of the loop's options that the user's settings can hold. */
export type LoopSettings = Omit<LoopOptions, "tools" | "resume" | "continue">;

export const LOOP_SETTINGS: Record<keyof LoopSettings, object> = {
  fallbackModel: { type: "string" },
  compactThreshold: { type: "number", exclusiveMinimum: 0, maximum: 1 },
  maxTurns: { type: "integer", minimum: 1 },
  maxRetries: { type: "integer", minimum: 0 },
  rateLimitWaitMs: { type: "integer", minimum: 0, maximum: 86_400_000 },
};

/** The user's own, from `RHO_HOME/settings.json`. Flags and the library's options come before them. */
export interface Settings extends LoopSettings {
  runtime?: string;
  runtimes?: Record<string, AgentSettings>;
  routes?: Route[];
  capabilities?: string[];
  web?: WebSettings;
  consult?: ConsultSettings;
  images?: ImageSettings;
  mcpServers?: Record<string, ServerSettings>;
  model?: string;
  baseUrl?: string;
  shell?: ShellSettings;
  memories?: boolean;
  thinking?: Thinking;
  budgetTokens?: number;
  budgetUsd?: number;
  dailyTokens?: number;
  /** `null` lifts the default. */
  dailyUsd?: number | null;
}

const SHAPE = {
  type: "object",
  properties: {
    capabilities: { type: "array", items: { type: "string" } },
    web: WebSettings,
    consult: CONSULT_SETTINGS,
    images: ImageSettings,
    mcpServers: dictionary(ServerSettings),
    model: { type: "string" },
    baseUrl: { type: "string" },
    memories: { type: "boolean" },
    shell: ShellSettings,
    thinking: { enum: THINKING_LEVELS },
    budgetTokens: { type: "integer", minimum: 0 },
    budgetUsd: { type: "number", minimum: 0 },
    dailyTokens: { type: "integer", minimum: 0 },
    dailyUsd: { type: ["number", "null"], minimum: 0 },
    ...LOOP_SETTINGS,
    runtime: { type: "string", minLength: 1 },
    runtimes: AGENT_SETTINGS,
    routes: ROUTES,
  },
  additionalProperties: false,
};

export function readSettings(home: string): Settings {
  const file = join(home, "settings.json");
  const invalid = (why: string): RhoError =>
    new RhoError("invalid_settings", {
      problem: `${file} can't be used: ${why}.`,
      remedy: `Fix or delete it. It is a JSON object in UTF-8, with any of: ${Object.keys(SHAPE.properties).join(", ")}.`,
    });
  let untrusted: unknown;
  try {
    untrusted = JSON.parse(new TextDecoder().decode(readFileSync(file)).trim() || "{}");
  } catch (error) {
    if (errorCode(error) === "ENOENT" || errorCode(error) === "ENOTDIR") return {};
    if (errorCode(error) !== "EACCES") throw invalid(errorMessage(error));
    throw new RhoError("denied", {
      problem: `This process may not read ${file}.`,
      remedy:
        "If it is in an agent's sandbox, a person should run rho outside it. Otherwise fix that file's permissions.",
    });
  }
  const faults = mismatches(SHAPE, untrusted, "it");
  if (faults.length === 0) faults.push(...findRouteProblems((untrusted as Settings).routes ?? []));
  if (faults.length > 0) throw invalid(faults.join("; "));
  return untrusted as Settings;
}
