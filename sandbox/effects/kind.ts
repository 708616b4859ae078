// Defines `EffectKind`. Each folder beside this file implements one kind of effect, and kinds.ts lists them.
import type { Overlay } from "./files/overlay.ts";
import type { Bounds } from "./files/rules.ts";
import { type EffectReply, type Handler, type Plugin, undeclared } from "./handler.ts";
import type { LiveRun } from "./live.ts";
import type { Observer } from "./observer.ts";
import type { Permission } from "./permission.ts";
import type { Playback } from "./playback.ts";
import type { Recorder } from "./recording.ts";
import type { EffectOf } from "./schema.ts";
import type { StorageDraft } from "./storage/draft.ts";

export interface BrokeredCall<Granted> {
  plugin: Plugin<Granted>;
  observer?: Observer;
  ended: AbortSignal;
}

/** Throws unless the permission `key` lists `name`. `action` completes "The plugin may not ...". */
export function requireListed<Key extends string>(
  call: BrokeredCall<Record<Key, string[]>>,
  key: Key,
  name: string,
  action: string,
): void {
  if (!call.plugin.permissions[key].includes(name)) throw undeclared(call.plugin.name, action, `"${name}"`, key);
  call.observer?.used(key).add(name);
}

/** One run of an example. It has no real effect. */
export interface ExampleRun<Granted, Given> {
  plugin: Plugin<Granted>;
  bounds: Bounds;
  observer?: Observer;
  /** The project's files. It starts with those that the example lists. */
  overlay: Overlay;
  /** The example, as the plugin wrote it. */
  given: Partial<Given>;
  /**
   * Looks up `asked` in `table`, the example's canned replies, which errors call `field`. If nothing matches, the
   * example fails, even if the plugin catches the error.
   */
  find<T>(field: string, table: Record<string, T> | undefined, asked: string, fits?: (listed: string) => boolean): T;
  /** Registers a check for after the call: the example fails unless `actual()` then resolves to `expected`. */
  expect(label: string, expected: unknown, actual: () => Promise<unknown>): void;
}

/** One trial of unapproved code. It reads the real project, and all that it writes stays in the overlay. */
export interface TrialRun<Granted> {
  plugin: Plugin<Granted>;
  bounds: Bounds;
  observer: Observer;
  /** An extra limit on top of the plugin's permissions: whether the trial may touch this project-relative path. */
  reach(path: string): boolean;
  overlay: Overlay;
  storage: StorageDraft;
}

/**
 * A guest's effect passes `guard`, and then goes to the handler for the current mode: live, example, trial or replay.
 * Each of these functions is called at most once per call, so the handler that it returns may keep that call's state.
 *
 * `Ops` is the type of `operations`, `Granted` is the kind's part of a plugin's permissions, and `Given` is its part of
 * an example. Its handlers take a `Request` and return a `Response`.
 */
export interface EffectKind<Ops, Granted = object, Given = object, Request = EffectOf<Ops>, Response = EffectReply> {
  operations: Ops;
  /** Who does the work, which tells `JobClock` how to charge the wait. A guest can cancel only "server" effects. */
  performer: "host" | "program" | "server";
  /** Set if its requests may hold a secret's value. Its live handler then decides where that may go. */
  takesSecretValues?: true;
  permissions: { [Key in keyof Granted]: Permission<Granted[Key]> };
  /** The JSON Schemas of the fields that this kind adds to an example. */
  exampleFields: Record<keyof Given, object>;
  /** Checks each effect against the plugin's permissions, and passes it on. */
  guard(call: BrokeredCall<Granted>, handler: Handler<Request, Response>): Handler<EffectOf<Ops>>;
  live(run: LiveRun<Granted>): Handler<Request, Response>;
  example(run: ExampleRun<Granted, Given>): Handler<Request, Response>;
  /**
   * `ifAllowed` returns the live handler if a person has allowed the trial real effects, and otherwise one that
   * refuses. `describe` completes the refusal: "This trial may not ...".
   */
  trial(
    run: TrialRun<Granted>,
    ifAllowed: (describe: (request: Request) => string) => Handler<Request, Response>,
  ): Handler<Request, Response>;
  /** Wraps `handler` to record its replies for `replay`. Most kinds get both functions from `recordedBy`. */
  record(handler: Handler<Request, Response>, recorder: Recorder): Handler<Request, Response>;
  replay(playback: Playback<Granted>): Handler<Request, Response>;
  /** The handler to use while a plugin loads. Without one, the kind is refused at that time. */
  whileLoading?: Handler<Request, Response>;
}

// biome-ignore lint/suspicious/noExplicitAny: generic code hands a kind only what that same kind has made.
export type AnyKind = EffectKind<any, any, any, any, any>;
