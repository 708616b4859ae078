import { denied } from "../../base/errors.ts";
import type { Note } from "../protocol.ts";
import type { Handler } from "./handler.ts";
import type { AnyKind } from "./kind.ts";
import type { Observer } from "./observer.ts";
import type { Recorder } from "./recording.ts";

/** Supplies one call's effect handlers, for one mode: live, example, trial or replay. */
export interface Effects {
  /** The broker calls this once for each kind that the call uses. */
  handlerFor(kind: AnyKind): Handler<unknown, unknown>;
  note(note: Note): void;
  observer?: Observer;
  /** The project's secrets, in the one mode in which a plugin can get their values. */
  secrets?: ReadonlyMap<string, string>;
}

const refuse = (): never => {
  throw denied("A plugin has no permissions while it loads.", "Move this into a tool's run: setup only registers.");
};

/** Used while a plugin loads or its input is validated. It refuses every kind that has no `whileLoading` handler. */
export const NO_EFFECTS: Effects = { handlerFor: (kind) => kind.whileLoading ?? refuse, note: () => undefined };

export const withRecorder = (effects: Effects, recorder: Recorder): Effects => ({
  handlerFor: (kind) => kind.record(effects.handlerFor(kind), recorder),
  note: (note) => effects.note(note),
  secrets: effects.secrets,
});
