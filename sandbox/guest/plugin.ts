import { library } from "./libraries.ts";

/** An answer, not a crash: the call fails with this message, and the plugin's health is untouched. */
export class ToolError extends Error {
  override name = "ToolError";
}

/** What `import ... from "rho:plugin"` gives. Its types are in ../contract.d.ts. */
export const pluginModule = {
  defineCapability: (capability: unknown): unknown => capability,
  ToolError,
  get Type(): unknown {
    return library("typebox");
  },
};
