import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { ConsultSettings } from "../agent/consult/question.ts";
import { THINKING_LEVELS, type Thinking } from "../agent/options.ts";
import { errorCode, errorMessage, RhoError } from "../base/errors.ts";
import { mismatches } from "../base/validate.ts";
import type { Limits } from "../capabilities/budget/limits.ts";
import { IMAGE_SETTINGS, type ImageSettings } from "../capabilities/images/images.ts";
import { MCP_SETTINGS, type ServerSettings } from "../capabilities/mcp/settings.ts";
import { CONSULT_SETTINGS } from "../capabilities/pi-runtime/consult.ts";
import { faultsOf } from "../capabilities/routing/routes.ts";
import type { ShellSettings } from "../capabilities/shell/environment.ts";
import { WEB_SETTINGS, type WebSettings } from "../capabilities/web/web.ts";
import { LOOP_SETTINGS, type LoopSettings } from "./wiring/loop.ts";
import { RUNTIME_SETTINGS, type RuntimeSettings } from "./wiring/runtimes.ts";

/** The user's own, from `RHO_HOME/settings.json`. Flags and the library's options come before them. */
export interface Settings extends LoopSettings, RuntimeSettings {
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
    web: WEB_SETTINGS,
    consult: CONSULT_SETTINGS,
    images: IMAGE_SETTINGS,
    mcpServers: MCP_SETTINGS,
    model: { type: "string" },
    baseUrl: { type: "string" },
    memories: { type: "boolean" },
    shell: {
      type: "object",
      properties: {
        env: { type: "array", items: { type: "string" } },
        read: { type: "array", items: { type: "string", pattern: "^~?/" } },
      },
      additionalProperties: false,
    },
    thinking: { enum: THINKING_LEVELS },
    budgetTokens: { type: "integer", minimum: 0 },
    budgetUsd: { type: "number", minimum: 0 },
    dailyTokens: { type: "integer", minimum: 0 },
    dailyUsd: { type: ["number", "null"], minimum: 0 },
    ...LOOP_SETTINGS,
    ...RUNTIME_SETTINGS,
  },
  additionalProperties: false,
};

type Budgets = Pick<Settings, "budgetTokens" | "budgetUsd" | "dailyTokens" | "dailyUsd">;

/** The user's limits. */
export function budgetOf(flags: Budgets, settings: Budgets): Limits {
  const dailyUsd = flags.dailyUsd ?? settings.dailyUsd;
  return {
    tokens: flags.budgetTokens ?? settings.budgetTokens,
    usd: flags.budgetUsd ?? settings.budgetUsd,
    dailyTokens: flags.dailyTokens ?? settings.dailyTokens,
    dailyUsd: dailyUsd === null ? Number.POSITIVE_INFINITY : dailyUsd,
  };
}

export function readSettings(home: string): Settings {
  const file = join(home, "settings.json");
  const invalid = (why: string): RhoError =>
    new RhoError("invalid_settings", {
      problem: `${file} can't be used: ${why}.`,
      remedy: `Mend or delete it. It is a JSON object in UTF-8, with any of: ${Object.keys(SHAPE.properties).join(", ")}.`,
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
        "If it is in an agent's sandbox, a person should run rho outside it. Otherwise mend that file's permissions.",
    });
  }
  const faults = mismatches(SHAPE, untrusted, "it");
  if (faults.length === 0) faults.push(...faultsOf((untrusted as Settings).routes ?? []));
  if (faults.length > 0) throw invalid(faults.join("; "));
  return untrusted as Settings;
}
