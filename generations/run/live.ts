import { randomBytes } from "node:crypto";
import type { Call } from "../../kernel/capability.ts";
import { errorOf, type Json, RhoError } from "../../kernel/errors.ts";
import type { Declaration } from "../../sandbox/build.ts";
import type { CommandResult, FileEffect, StorageEffect } from "../../sandbox/effect.ts";
import {
  type Answer,
  type Command,
  denied,
  type Effects,
  type HttpRequest,
  type HttpResponse,
  type OffTheClock,
} from "../../sandbox/host/effects.ts";
import { FileRules } from "../../sandbox/host/file-rules.ts";
import { performFile } from "../../sandbox/host/files.ts";
import { Network } from "../../sandbox/host/network.ts";
import { placeholderFor } from "../../sandbox/host/secrets.ts";
import { MAX } from "../../sandbox/limits.ts";
import type { Note, Payload } from "../../sandbox/protocol.ts";
import type { Keeper } from "../keeper.ts";
import { withoutSecrets } from "../store/storage.ts";
import { StorageLease } from "./storage-lease.ts";

export interface Occasion {
  /** The call that this run is, or that it gates. A subscriber has none. */
  call?: Call;
  isTool: boolean;
  /** The runs that are waiting for this one, nearest first. */
  callers: LiveEffects[];
}

export function requireSecret(secrets: ReadonlyMap<string, string>, name: string): string {
  if (secrets.has(name)) return placeholderFor(name);
  throw new RhoError("secret_missing", {
    problem: `The secret ${name} is not set for this project.`,
    remedy: `A person sets it with \`rho secret set ${name}\`.`,
  });
}

/** The real world, for one run of an approved build. Whatever it needs is made on first use. */
export class LiveEffects implements Effects {
  readonly plugin: Declaration;
  readonly lease: StorageLease;
  readonly #keeper: Keeper;
  readonly #occasion: Occasion;
  #rules: FileRules | undefined;
  #network: Network | undefined;

  constructor(keeper: Keeper, plugin: Declaration, occasion: Occasion) {
    this.plugin = plugin;
    this.#keeper = keeper;
    this.#occasion = occasion;
    this.lease = new StorageLease(
      keeper.store,
      plugin.name,
      occasion.callers.map(({ lease }) => lease),
    );
  }

  file(effect: FileEffect, payload?: Payload, signal?: AbortSignal): Promise<Answer> {
    this.#rules ??= new FileRules(this.plugin, this.#keeper.sandbox.bounds);
    return performFile(this.#rules, effect, payload, signal);
  }

  fetch(request: HttpRequest, signal: AbortSignal): Promise<HttpResponse> {
    this.#network ??= new Network(this.plugin, this.#keeper.store.lastHead.secrets);
    return this.#network.fetch(request, signal);
  }

  async storage(
    effect: StorageEffect,
    payload: Payload | undefined,
    signal: AbortSignal,
    wait: OffTheClock,
  ): Promise<Answer> {
    const draft = await this.lease.draft(signal, wait);
    return draft.perform(...withoutSecrets(this.#keeper.store.lastHead.redactor, draft, effect, payload));
  }

  async exec(command: Command, signal: AbortSignal, wait: OffTheClock): Promise<CommandResult> {
    const { execForPlugin } = await import("../../sandbox/confine/exec.ts");
    const { sandbox, unconfined, store } = this.#keeper;
    const { call } = this.#occasion;
    const confirm = (question: string): Promise<boolean | undefined> => wait(async () => call?.ask(question, signal));
    const { bounds, env } = sandbox;
    const result = await execForPlugin(command, { plugin: this.plugin, bounds, env, signal, unconfined, confirm });
    return store.lastHead.redactor.json(result);
  }

  async tool(name: string, input: Json, signal: AbortSignal, wait: OffTheClock): Promise<Json> {
    const { call, isTool, callers } = this.#occasion;
    if (!call || !isTool) throw denied("A gate or a subscriber can't call tools.", "Do this in a tool.");
    if (callers.length >= MAX.nesting) {
      throw denied(`Calls nest ${MAX.nesting} deep at most, and ${name} would be deeper.`, "Call it from higher up.");
    }
    const ask: Call["ask"] = (question, asking) => wait(() => call.ask(question, asking));
    const result = await this.#keeper.ctx.call(name, input, { parent: call, signal, ask });
    if (result.ok) return result.output;
    throw errorOf(result.error);
  }

  secret(name: string): string {
    return requireSecret(this.#keeper.store.lastHead.secrets, name);
  }

  random(bytes: number): Uint8Array {
    return randomBytes(bytes);
  }

  note(note: Note): void {
    const { journal, store } = this.#keeper;
    const { name, version } = this.plugin;
    if (note.type === "log") journal.log(name, { time: Date.now(), version, level: note.level, text: note.text });
    else this.#occasion.call?.progress(store.lastHead.redactor.text(note.text));
  }

  /** Commits storage if the run succeeded, and lets go of everything. */
  async end(succeeded: boolean): Promise<void> {
    try {
      await this.lease.end(succeeded);
    } finally {
      await this.#network?.[Symbol.asyncDispose]();
    }
  }
}
