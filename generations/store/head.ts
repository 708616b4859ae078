import type { Redactor } from "../../base/secrets/redactor.ts";
import type { Policy } from "../lifecycle/policy.ts";
import type { State } from "../lifecycle/state.ts";

/** All that a call needs to know, as of one revision of the store. */
export interface Head extends State {
  readonly revision: number;
  readonly policy: Policy;
  readonly recording: boolean;
  readonly secrets: ReadonlyMap<string, string>;
  /** Takes out `secrets`, and the store's `otherSecrets`. */
  readonly redactor: Redactor;
  /** Plugins whose slots can't be read. Each has a slot made from what the history knows of it. */
  readonly damaged: ReadonlySet<string>;
}
