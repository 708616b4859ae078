import { randomBytes } from "node:crypto";
import { denied } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import type { Call } from "../../kernel/capability.ts";
import type { Declaration } from "../../sandbox/build.ts";
import type { Effects } from "../../sandbox/effects/effects.ts";
import { Overlay } from "../../sandbox/effects/files/overlay.ts";
import { StorageDraft, viewOf } from "../../sandbox/effects/storage/draft.ts";
import { clipped } from "../replay/compare.ts";
import { askedOfProgram } from "../replay/record.ts";
import { type LiveContext, LiveEffects } from "../run/live.ts";
import { OverlaidFiles } from "./files.ts";
import type { Observer } from "./observer.ts";

const MAX_WITHHELD = 20;

export interface TrialPermissions {
  /** The call that real requests, programs and tool calls are made for. Without one, they are refused. */
  live?: Call;
  /** Whether the plugin's real storage may be read. Otherwise it starts empty. */
  storage: boolean;
  /** What to tell a plugin whose effect is refused. */
  remedy: string;
}

// Boundary: unapproved code -> the real world. What it declares is only a request: a person's leave opens the way out.
/** The world of one trial. It reads the real one, and keeps all that it writes in memory. */
export class TrialWorld implements AsyncDisposable {
  readonly overlay = new Overlay();
  readonly effects: Effects;
  /** What it asked for and the trial refused, each as a phrase. */
  readonly withheld = new Set<string>();
  readonly #draft: StorageDraft;
  readonly #live: LiveEffects | undefined;

  constructor(context: LiveContext, plugin: Declaration, observer: Observer, leave: TrialPermissions) {
    const files = new OverlaidFiles(observer.rules(plugin, context.bounds), this.overlay);
    const draft = new StorageDraft(leave.storage ? context.store.storage.view(plugin.name) : viewOf(new Map()));
    const readOnly = { ...plugin, permissions: { ...plugin.permissions, write: [] } }; // For its programs.
    this.#draft = draft;
    this.#live = leave.live && new LiveEffects(context, readOnly, { call: leave.live, isTool: true, callers: [] });
    const liveFor = (asked: string): LiveEffects => {
      if (this.#live) return this.#live;
      const phrase = clipped(context.store.lastHead.redactor.text(asked));
      if (this.withheld.size < MAX_WITHHELD) this.withheld.add(phrase);
      throw denied(`This trial may not ${phrase}.`, leave.remedy);
    };
    this.effects = observer.effects({
      file: (effect, payload, signal) => files.perform(effect, payload, signal),
      storage: async (effect, payload) => draft.perform(effect, payload),
      fetch: async (request, signal) => liveFor(`${request.method} ${request.url}`).fetch(request, signal),
      exec: async (command, signal, wait) =>
        liveFor(askedOfProgram(context.bounds.root, command)).exec(command, signal, wait),
      async tool(name, input, signal, wait) {
        if (!plugin.tools.some((own) => own.name === name))
          return liveFor(`call ${name}`).tool(name, input, signal, wait);
        throw denied(`A call may not re-enter "${plugin.name}".`, "Call the function directly instead.");
      },
      secret: (name) => liveFor(`use the secret ${name}`).secret(name),
      random: (bytes) => randomBytes(bytes),
      note: () => undefined,
    });
  }

  /** What a real call would have committed. A key with no value is deleted. */
  get stored(): { key: string; value?: Json }[] {
    return [...this.#draft.writes].map(([key, json]) =>
      json === undefined ? { key } : { key, value: JSON.parse(json) },
    );
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#live?.close();
  }
}
