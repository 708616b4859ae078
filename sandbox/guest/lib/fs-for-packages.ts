// `node:fs` as packages get it. Many look for their settings in every folder up to `/`, and expect ENOENT, so that is
// what they get for a path that the plugin may not read. The plugin's own code still gets `denied`.
import { loadInternals } from "./fs/internals.ts";
import { type Internals, promises } from "./fs.ts";

type Member = (...args: unknown[]) => unknown;

const { caller, fs } = loadInternals<Internals>();
/** What a package gets in place of each of the module's own functions. A function that was patched in has no twin. */
const twins = new Map<unknown, unknown>();

function createTwin(member: Member): Member {
  const twin: Member = (...args) => {
    const outer = caller.isPackage;
    caller.isPackage = true;
    try {
      return member(...args);
    } finally {
      caller.isPackage = outer;
    }
  };
  for (const key of Reflect.ownKeys(member)) {
    const { value } = Object.getOwnPropertyDescriptor(member, key) ?? {};
    if (key !== "prototype")
      Object.defineProperty(twin, key, {
        value: typeof value === "function" ? createTwin(value) : value,
        writable: true,
        configurable: true,
      });
  }
  return twin;
}

/** It is a proxy, so that a patch through either view of the module shows in both. */
function createView(module: object): object {
  for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(module)))
    if (typeof value === "function" && /^[a-z]/.test(name)) twins.set(value, createTwin(value));
  return new Proxy(module, {
    get(target, key) {
      const value = Reflect.get(target, key);
      return twins.get(value) ?? value;
    },
    getOwnPropertyDescriptor(target, key) {
      const found = Reflect.getOwnPropertyDescriptor(target, key);
      return found && twins.has(found.value) ? { ...found, value: twins.get(found.value) } : found;
    },
  });
}

twins.set(promises, createView(promises));

export const modules: Record<string, unknown> = { "node:fs": createView(fs), "node:fs/promises": twins.get(promises) };
