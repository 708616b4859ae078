// The package's one public entry. Whatever is exported here is a promise for good.
import { App } from "./app.ts";
import { AGENT_OPTIONS, checked, RHO_OPTIONS, type Rho, type RhoOptions } from "./library.ts";

export type { Credential, CredentialStore } from "../agent/models/credentials.ts";
export { RhoError } from "../base/errors.ts";
export type { Capability } from "../kernel/capability.ts";
export type { Rho, RhoOptions };

/** Opens the project that `cwd` is in. */
export async function createRho(options: RhoOptions = {}): Promise<Rho> {
  const { agent, ...rest } = checked("createRho", options, RHO_OPTIONS);
  const app = await App.open({
    ...rest,
    ...checked("createRho's agent", agent ?? {}, AGENT_OPTIONS),
    agent: agent !== undefined,
  });
  for (const message of app.projectSettings.warnings) app.ctx.emit("project.warning", { message });
  return app.rho;
}
