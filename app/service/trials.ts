import type { Json } from "../../base/json.ts";
import { type Tested, testPlugins } from "../../generations/trial/examples.ts";
import { type Tried, tryTool } from "../../generations/trial/trial.ts";
import type { Ask } from "../../kernel/capability.ts";
import type { App } from "../app.ts";

export type { Needs } from "../../generations/trial/needs.ts";
export type { TrialReport } from "../../generations/trial/trial.ts";
export type { Tested, Tried };

export interface TryOptions {
  /** Whether requests, secrets, programs and other tools may be real. If it is not given, `ask` is asked. */
  live?: boolean;
  ask?: Ask;
  signal?: AbortSignal;
}

/** A person's trial of a tool in the plugins folder. */
export function tryIn(app: App, tool: string, input: Json, options: TryOptions = {}): Promise<Tried> {
  const { live, ask = async () => undefined } = options;
  return app.run((signal) => tryTool(app.keeper, tool, input, { by: "person", live, ask, signal }), options.signal);
}

export const testIn = (app: App, plugin?: string, stop?: AbortSignal): Promise<Tested> =>
  app.run((signal) => testPlugins(app.keeper, plugin, { by: "person", signal }), stop);
