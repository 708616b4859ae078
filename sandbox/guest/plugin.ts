import { library } from "./libraries.ts";

/** An answer, not a crash: the call fails with this message, and the plugin's health is untouched. */
export class ToolError extends Error {
  override name = "ToolError";
}

/**
 * TypeBox's builders. All of TypeBox takes longer to load than the rest of a first call, so the ones that most schemas
 * are made of come from a small library. A schema is plain data, and either library takes the other's.
 */
const Type: unknown = new Proxy(
  {},
  {
    get: (_, name: string) => library("typebox-common")[name] ?? library("typebox")[name],
    has: (_, name) => name in library("typebox"),
    ownKeys: () => Object.keys(library("typebox")),
    getOwnPropertyDescriptor(_, name: string) {
      const value = Object.hasOwn(library("typebox"), name) ? Reflect.get(Type as object, name) : undefined;
      return value === undefined ? undefined : { value, enumerable: true, configurable: true };
    },
  },
);

/** What `import ... from "rho:plugin"` gives. Its types are in ../contract.d.ts. */
export const pluginModule = {
  defineCapability: (capability: unknown): unknown => capability,
  ToolError,
  Type,
};
