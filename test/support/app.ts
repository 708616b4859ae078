import { createLibrary } from "../../app/library/library.ts";
import type { ServiceOptions } from "../../app/options.ts";
import { loadConfiguration } from "../../app/wiring/configuration.ts";
import { startService } from "../../app/wiring/open.ts";
import { openParts } from "../../app/wiring/parts.ts";

/** Opens the service as a front end does, and also gives the library over it (`rho`) and what it is built from (`parts`). */
export async function openApp(options: ServiceOptions) {
  const parts = await openParts(await loadConfiguration(options));
  const service = await startService(parts);
  return { ...service, parts, rho: createLibrary(service, options.agent ?? false) };
}
