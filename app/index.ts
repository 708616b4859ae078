// The package's one public entry. Whatever is exported here is a promise for good.
import { App } from "./app.ts";
import { checked, RHO_OPTIONS, type Rho, type RhoOptions } from "./library.ts";

export type { Credential, CredentialStore } from "../agent/credentials.ts";
export type { Capability } from "../kernel/capability.ts";
export { RhoError } from "../kernel/errors.ts";
export type { Rho, RhoOptions };

/** Opens the project that `cwd` is in. */
export async function createRho(options: RhoOptions = {}): Promise<Rho> {
  return (await App.open(checked("createRho", options, RHO_OPTIONS))).rho;
}
