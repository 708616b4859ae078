import type { ServiceOptions } from "../options.ts";
import { recordProject, setAsideNotice } from "../project/adoption.ts";
import { createService, type Service } from "../service/service.ts";
import { chooseCapabilities } from "./capabilities.ts";
import { loadConfiguration } from "./configuration.ts";
import { openParts, type Parts } from "./parts.ts";

/** Opens the project that `options.cwd` is in. */
export async function openService(options: ServiceOptions): Promise<Service> {
  return startService(await openParts(await loadConfiguration(options)));
}

/** Loads the capabilities. The service owns the parts from here on, and closes them if it can't start. */
export async function startService(parts: Parts): Promise<Service> {
  const { options, project, kernel, ctx, store } = parts;
  const loaded: string[] = [];
  const service = createService(parts, loaded);
  try {
    recordProject(project);
    if (options.onEvent) ctx.on("*", options.onEvent);
    for (const capability of chooseCapabilities(parts)) {
      await kernel.load(capability);
      loaded.push(capability.name);
    }
    // That capability reads the store before each call. Without it, a secret set meanwhile would not be redacted.
    if (!loaded.includes("plugins")) ctx.refresh(() => void store.head);
    const setAside = project.displaced && setAsideNotice(project);
    if (setAside) ctx.emit("project.warning", { message: setAside });
    if (options.watch) await service.proposals.watch();
    return service;
  } catch (error) {
    await service.close();
    throw error;
  }
}
