import type { Redactor } from "../../base/secrets/redactor.ts";
import type { Policy } from "../lifecycle/policy.ts";
import type { State } from "../lifecycle/state.ts";

/** The project's current state, as of one revision of the store. */
export interface Head extends State {
  readonly revision: number;
  readonly policy: Policy;
  readonly recording: boolean;
  readonly secrets: ReadonlyMap<string, string>;
  /** Redacts `secrets` and the store's `otherSecrets`. */
  readonly redactor: Redactor;
  /** The plugins whose stored slots can't be read. Each has a substitute slot, made from the history. */
  readonly damaged: ReadonlySet<string>;
}
