import { loadLibrary } from "./libraries.ts";

/** An expected failure. The call fails with this message, and it doesn't count as a crash. */
export class ToolError extends Error {
  override name = "ToolError";
}

/**
 * TypeBox's builders. Loading all of TypeBox takes longer than the rest of a first call, so the most common builders
 * come from a small library. Schemas are plain data, so builders from the two libraries can be mixed.
 */
const Type: unknown = new Proxy(
  {},
  {
    get: (_, name: string) => loadLibrary("typebox-common")[name] ?? loadLibrary("typebox")[name],
    has: (_, name) => name in loadLibrary("typebox"),
    ownKeys: () => Object.keys(loadLibrary("typebox")),
    getOwnPropertyDescriptor(_, name: string) {
      const value = Object.hasOwn(loadLibrary("typebox"), name) ? Reflect.get(Type as object, name) : undefined;
      return value === undefined ? undefined : { value, enumerable: true, configurable: true };
    },
  },
);

/** The module `rho:plugin`, whose types are in ../contract.d.ts. */
export const pluginModule = {
  defineCapability: (capability: unknown): unknown => capability,
  ToolError,
  Type,
};
