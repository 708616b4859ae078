import type { Declaration } from "../../sandbox/build.ts";
import { type Grant, grantsAdded, grantsOf, type ProviderOf } from "./grants.ts";

export type Declarations = ReadonlyMap<string, Declaration>;

/** Who provides each tool on both sides of a change. */
export interface Providers {
  before: ProviderOf;
  after: ProviderOf;
}

export const createProviderLookup =
  (plugins: Declarations): ProviderOf =>
  (tool) =>
    plugins.values().find(({ tools }) => tools.some(({ name }) => name === tool));

export function permissionChanges(
  from: Declaration | undefined,
  to: Declaration | undefined,
  providers: Providers,
): { added: Grant[]; removed: Grant[]; all: Grant[] } {
  const [before, all] = [grantsOf(from, providers.before), grantsOf(to, providers.after)];
  return { added: grantsAdded(before, all), removed: grantsAdded(all, before), all };
}
