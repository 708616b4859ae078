// The package's only public entry. Whatever is exported here must stay compatible.
import { checkOptions } from "./library/checks.ts";
import { createLibrary } from "./library/library.ts";
import type { Rho } from "./library/rho.ts";
import { AGENT_OPTIONS, RHO_OPTIONS, type RhoOptions } from "./library/schemas.ts";
import { openService } from "./wiring/open.ts";

export type { Credential, CredentialStore } from "../agent/models/credentials.ts";
export { RhoError } from "../base/errors.ts";
export type { Capability } from "../kernel/capability.ts";
export type { Rho, RhoOptions };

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
