import { denied } from "../../base/errors.ts";
import { isWithin } from "../../base/paths.ts";
import type { Effects } from "../effects/effects.ts";
import { createStubLayer } from "../effects/files/layer.ts";
import { Overlay } from "../effects/files/overlay.ts";
import type { Handler } from "../effects/handler.ts";
import type { AnyKind, ExampleRun } from "../effects/kind.ts";
import { KINDS } from "../effects/kinds.ts";
import type { Observer } from "../effects/observer.ts";
import type { Note } from "../protocol.ts";

type Run = ExampleRun<unknown, object>;
export type ExampleSetting = Omit<Run, "overlay" | "find" | "expect">;

/**
 * Handles one example's effects from the files, responses and so on that it lists. The constructor throws if those are
 * invalid.
 */
export class ExampleEffects implements Effects, Disposable {
  /** Names the first file, URL or the like that the example lacks. It then fails, even if the error is caught. */
  unlisted: string | undefined;
  /** The checks to make after the call, such as which files were written. */
  readonly expectations: Parameters<Run["expect"]>[] = [];
  readonly observer: Observer | undefined;
  readonly #overlay: Overlay;
  readonly #handlers: Map<AnyKind, Handler<unknown, unknown>>;

  constructor(setting: ExampleSetting) {
    this.observer = setting.observer;
    const { root, hidden } = setting.bounds;
    const emptyProject = createStubLayer((real) => (isWithin(real, root) ? "directory" : undefined));
    this.#overlay = new Overlay(emptyProject, hidden[0]);
    const run: Run = {
      ...setting,
      overlay: this.#overlay,
      expect: (...expectation) => void this.expectations.push(expectation),
      find: (field, table, asked, fits = (listed) => listed === asked) => {
        const entry = Object.entries(table ?? {}).find(([listed]) => fits(listed));
        if (entry) return entry[1];
        const complaint = `asked for ${JSON.stringify(asked.slice(0, 500))}, which it doesn't list. Add that to its "${field}".`;
        this.unlisted ??= complaint;
        throw denied(`The example ${complaint}`);
      },
    };
    this.#handlers = new Map(KINDS.map((kind: AnyKind) => [kind, kind.example(run)]));
  }

  handlerFor(kind: AnyKind): Handler<unknown, unknown> {
    return this.#handlers.get(kind) as Handler<unknown, unknown>;
  }

  note(note: Note): void {
    this.observer?.note(note);
  }

  [Symbol.dispose](): void {
    this.#overlay[Symbol.dispose]();
  }
}
