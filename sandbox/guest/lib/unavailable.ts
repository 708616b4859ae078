import { explainUnavailable, listUnavailable } from "../../unavailable.ts";

export type Refusal = (...args: unknown[]) => never;

export const unavailableError = (module: string, member: string): Error =>
  Object.assign(new Error(explainUnavailable(module, member)), { code: "ERR_FEATURE_UNAVAILABLE_ON_PLATFORM" });

/** A function that throws the member's advice. Packages can extend it, and patch its prototype, as they load. */
export function refuse(module: string, member: string): Refusal {
  function refusal(): never {
    throw unavailableError(module, member);
  }
  return Object.defineProperty(refusal, "name", { value: member });
}

/** All the members of a module that sandbox/unavailable.ts lists. */
export const refuseMembers = (module: string): Record<string, Refusal> =>
  Object.fromEntries(listUnavailable(module).map((member) => [member, refuse(module, member)]));
