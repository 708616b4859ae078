import { type Added, type AddOptions, add } from "../../generations/add/add.ts";
import type { App } from "../app.ts";

export { type Shipped, shipped } from "../../generations/add/add.ts";
export type { Added };

/** Copies a plugin into the folder, and proposes it. */
export const addPlugin = (app: App, source: string, options: Omit<AddOptions, "cwd">): Promise<Added> =>
  app.run((signal) => add(app.keeper, source, { ...options, cwd: app.project.cwd, signal }), options.signal);
