// The package's one public entry. Whatever is exported here is a promise for good.
import { checkOptions, flag, text, whole } from "./library/checks.ts";
import { createLibrary } from "./library/library.ts";
import type { Rho } from "./library/rho.ts";
import type { RhoOptions } from "./options.ts";
import { openService } from "./wiring/open.ts";

export type { Credential, CredentialStore } from "../agent/models/credentials.ts";
export { RhoError } from "../base/errors.ts";
export type { Capability } from "../kernel/capability.ts";
export type { Rho, RhoOptions };

const RHO_OPTIONS: Record<keyof RhoOptions, object> = {
  cwd: text,
  home: text,
  plugins: text,
  capabilities: { type: "array" },
  watch: flag,
  approve: text,
  safe: flag,
  credentials: { type: "object", required: ["read", "update"] },
  agent: { type: "object" },
};

const AGENT_OPTIONS: Record<keyof NonNullable<RhoOptions["agent"]>, object> = {
  model: text,
  baseUrl: text,
  budgetTokens: whole,
  budgetUsd: { type: "number" },
  resume: text,
  resolveAttachment: { type: "function" },
};

/** Opens the project that `cwd` is in. */
export async function createRho(options: RhoOptions = {}): Promise<Rho> {
  const { agent, ...rest } = checkOptions("createRho", options, RHO_OPTIONS);
  const service = await openService({
    ...rest,
    ...checkOptions("createRho's agent", agent ?? {}, AGENT_OPTIONS),
    agent: agent !== undefined,
  });
  for (const message of service.agent.warnings) service.events.warn(message);
  return createLibrary(service, agent !== undefined);
}
