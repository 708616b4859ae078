import type { ServiceOptions } from "../options.ts";
import { describeSetAsideState, recordProject } from "../project/adoption.ts";
import { createService, type Service } from "../service/service.ts";
import { chooseCapabilities } from "./capabilities.ts";
import { loadConfiguration } from "./configuration.ts";
import { openParts, type Parts } from "./parts.ts";

export async function openService(options: ServiceOptions): Promise<Service> {
  return startService(await openParts(await loadConfiguration(options)));
}

/** Loads the capabilities, and hands the parts to the service. If that fails, it closes the parts. */
export async function startService(parts: Parts): Promise<Service> {
  const { options, project, kernel, ctx, store } = parts;
  try {
    recordProject(project);
    if (options.onEvent) ctx.on("*", options.onEvent);
    const capabilities = chooseCapabilities(parts);
    for (const capability of capabilities) await kernel.load(capability);
    const loaded = capabilities.map(({ name }) => name);
    // Reading `store.head` before each call picks up new secrets to redact. "plugins" does that if it is loaded.
    if (!loaded.includes("plugins")) ctx.refresh(() => void store.head);
    const setAside = project.displaced && describeSetAsideState(project);
    if (setAside) ctx.emit("project.warning", { message: setAside });
    const service = createService(parts, loaded);
    if (options.watch) await service.proposals.watch();
    return service;
  } catch (error) {
    await parts.resources.disposeAsync();
    throw error;
  }
}
