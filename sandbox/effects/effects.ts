import { denied } from "../../base/errors.ts";
import type { Note } from "../protocol.ts";
import type { Handler } from "./handler.ts";
import type { AnyKind } from "./kind.ts";
import type { Observer } from "./observer.ts";
import type { Recorder } from "./recording.ts";

/** What one call acts on: the real project, an example, a trial or a record. */
export interface Effects {
  /** The broker calls this once for each kind that the call uses. */
  handlerFor(kind: AnyKind): Handler<unknown, unknown>;
  note(note: Note): void;
  observer?: Observer;
}

const refuse = (): never => {
  throw denied("A plugin has no permissions while it loads.", "Move this into a tool's run: setup only registers.");
};

/** The effects for loading a plugin and for validating its input. They refuse almost everything. */
export const NO_EFFECTS: Effects = { handlerFor: (kind) => kind.whileLoading ?? refuse, note: () => undefined };

export const withRecorder = (effects: Effects, recorder: Recorder): Effects => ({
  handlerFor: (kind) => kind.record(effects.handlerFor(kind), recorder),
  note: (note) => effects.note(note),
});
