import type { App } from "../app.ts";

export { type Added, type Shipped, shipped } from "../../generations/add/add.ts";
export const addPlugin = (app: App, ...given: Parameters<App["plugins"]["add"]>): ReturnType<App["plugins"]["add"]> =>
  app.plugins.add(...given);
