import type { Json } from "../../base/json.ts";
import type { App } from "../app.ts";
import type { Tested, Tried } from "./plugins.ts";

export type { Needs, Tested, TrialReport, Tried } from "./plugins.ts";
export const tryIn = (app: App, tool: string, input: Json, options = {}): Promise<Tried> =>
  app.plugins.try(tool, input, options);
export const testIn = (app: App, plugin?: string, stop?: AbortSignal): Promise<Tested> =>
  app.plugins.test(plugin, stop);
