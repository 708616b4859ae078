import { denied } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import type { Call } from "../../kernel/capability.ts";
import type { Declaration } from "../../sandbox/build.ts";
import type { Effects } from "../../sandbox/effects/effects.ts";
import { DISK } from "../../sandbox/effects/files/disk.ts";
import { Overlay } from "../../sandbox/effects/files/overlay.ts";
import type { Handler } from "../../sandbox/effects/handler.ts";
import type { AnyKind, TrialRun } from "../../sandbox/effects/kind.ts";
import { Observer } from "../../sandbox/effects/observer.ts";
import { createStorageView, StorageDraft } from "../../sandbox/effects/storage/draft.ts";
import type { Note } from "../../sandbox/protocol.ts";
import { clipDetail } from "../replay/values.ts";
import { type LiveContext, LiveEffects } from "../run/live.ts";
import type { PathFilter } from "./reach.ts";

const MAX_WITHHELD = 20;

export interface TrialPermissions {
  /** Set if a person allowed real requests, programs and tool calls. They are made as part of this call. */
  live?: Call;
  /** Whether the plugin's real storage may be read. Otherwise it starts empty. */
  storage: boolean;
  reach: PathFilter;
  /** What to tell a plugin whose effect is refused. */
  remedy: string;
}

// Boundary: unapproved code -> real effects. Declaring a permission grants nothing here: only a person's consent does.
/** The effects of one trial. It reads the real project, and keeps all that it writes to itself. */
export class TrialEffects implements Effects, AsyncDisposable {
  readonly overlay: Overlay;
  readonly observer = new Observer();
  /** A phrase for each effect that the plugin asked for and the trial refused. */
  readonly withheld = new Set<string>();
  readonly #context: LiveContext;
  readonly #remedy: string;
  readonly #run: TrialRun<unknown>;
  readonly #live: LiveEffects | undefined;

  constructor(context: LiveContext, plugin: Declaration, { live, storage, reach, remedy }: TrialPermissions) {
    const draft = new StorageDraft(storage ? context.store.storage.view(plugin.name) : createStorageView(new Map()));
    const readOnly = { ...plugin, permissions: { ...plugin.permissions, write: [] } }; // Programs get no write access.
    this.#context = context;
    this.#remedy = remedy;
    this.overlay = new Overlay(DISK, context.store.folder);
    const { observer, overlay } = this;
    this.#run = { plugin, bounds: context.bounds, observer, reach, overlay, storage: draft };
    this.#live = live && new LiveEffects(context, readOnly, { call: live, isTool: true, callers: [] });
  }

  handlerFor(kind: AnyKind): Handler<unknown, unknown> {
    return kind.trial(this.#run, (describe) => {
      if (this.#live) return this.#live.handlerFor(kind);
      return async (request) => {
        const phrase = clipDetail(this.#context.store.lastHead.redactor.text(describe(request)));
        if (this.withheld.size < MAX_WITHHELD) this.withheld.add(phrase);
        throw denied(`This trial may not ${phrase}.`, this.#remedy);
      };
    });
  }

  note(note: Note): void {
    this.observer.note(note);
  }

  /** What a real call would have committed. A key with no value is deleted. */
  get stored(): { key: string; value?: Json }[] {
    return [...this.#run.storage.writes].map(([key, json]) =>
      json === undefined ? { key } : { key, value: JSON.parse(json) },
    );
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.overlay[Symbol.dispose]();
    await this.#live?.close();
  }
}
