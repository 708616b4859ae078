// The package's one public entry. Whatever is exported here is a promise for good.
import { AGENT_OPTIONS, checked, createLibrary, RHO_OPTIONS, type Rho } from "./library.ts";
import type { RhoOptions } from "./options.ts";
import { openService } from "./wiring/open.ts";

export type { Credential, CredentialStore } from "../agent/models/credentials.ts";
export { RhoError } from "../base/errors.ts";
export type { Capability } from "../kernel/capability.ts";
export type { Rho, RhoOptions };

/** Opens the project that `cwd` is in. */
export async function createRho(options: RhoOptions = {}): Promise<Rho> {
  const { agent, ...rest } = checked("createRho", options, RHO_OPTIONS);
  const service = await openService({
    ...rest,
    ...checked("createRho's agent", agent ?? {}, AGENT_OPTIONS),
    agent: agent !== undefined,
  });
  for (const message of service.agent.warnings) service.events.warn(message);
  return createLibrary(service, agent !== undefined);
}
