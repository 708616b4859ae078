import { randomBytes } from "node:crypto";
import { join } from "node:path";
import type { Json } from "../../kernel/errors.ts";
import type { CommandResult, FileEffect, FileEntry, StorageEffect } from "../../sandbox/effect.ts";
import {
  type Answer,
  type Command,
  denied,
  type Effects,
  type HttpRequest,
  type HttpResponse,
  SystemError,
} from "../../sandbox/host/effects.ts";
import type { FileRules } from "../../sandbox/host/file-rules.ts";
import { systemError } from "../../sandbox/host/files.ts";
import { placeholderFor } from "../../sandbox/host/secrets.ts";
import { StorageDraft } from "../../sandbox/host/storage.ts";
import type { Payload } from "../../sandbox/protocol.ts";
import {
  type Answered,
  askedOfFile,
  askedOfProgram,
  askedOfServer,
  askedOfTool,
  bytesOf,
  type CallRecord,
  pathIn,
  type RecordedResponse,
} from "./record.ts";

/** The world as one recorded call saw it. Effects are matched by what they ask, and none is performed. */
export class RecordedWorld implements Effects {
  /** The first thing that was asked for and not recorded. It makes the call different, even if the error is caught. */
  unrecorded: string | undefined;
  readonly #rules: FileRules;
  readonly #record: CallRecord;
  /** Answers to the same question are given in their order, and the last one from then on. */
  readonly #answers: Map<string, Answered[]>;
  /** Files whose whole content this call has decided. Null is a removal. */
  readonly #own = new Map<string, Buffer | null>();
  readonly #values: Map<string, string | null>;
  readonly #draft: StorageDraft;
  #random: Buffer;

  constructor(record: CallRecord, rules: FileRules) {
    this.#rules = rules;
    this.#record = record;
    this.#answers = Map.groupBy(record.answers, ({ asked }) => asked);
    this.#random = Buffer.concat(record.random.map(bytesOf));
    this.#values = new Map(record.stored.values);
    this.#draft = new StorageDraft({
      get: (key) => this.#values.get(key) ?? undefined,
      keys: () => record.stored.keys,
      bytes: () => 0,
    });
  }

  #missing(asked: string): Error {
    this.unrecorded ??= asked;
    return denied(`The recorded call did not ${asked}, so a replay can't.`);
  }

  #answer(asked: string): Answered {
    const queue = this.#answers.get(asked) ?? [];
    const answer = queue.length > 1 ? queue.shift() : queue[0];
    if (!answer) throw this.#missing(asked);
    if (answer.error) throw new SystemError(answer.error);
    return answer;
  }

  async file(effect: FileEffect, payload: Payload = ""): Promise<Answer> {
    const rules = this.#rules;
    const real = rules.locate(effect.path, { follow: true });
    const path = pathIn(rules.disk, effect.path);
    const asked = askedOfFile(rules.disk, effect);
    const changes = /^fs\.(write|mkdir|remove|rename)$/.test(effect.op);
    const isExact = effect.op === "fs.read" || effect.op === "fs.write";
    const access = changes ? "write" : "read";
    if (isExact) rules.require(access, real, effect.path);
    else if (!rules.leadsTo(access, real) && !rules.leadsTo("write", real))
      throw rules.refusal(access, real, effect.path);
    // The old build was refused and this one is not, so nobody knows what is there.
    if (this.#answers.get(asked)?.[0]?.error?.code === "denied") this.#answers.delete(asked);

    if (changes) {
      const value = this.#answers.has(asked) ? (this.#answer(asked).value as Json) : null;
      this.#change(effect, path, Buffer.from(payload));
      return { value };
    }
    if (effect.op === "fs.read") {
      const own = this.#own.get(path);
      if (own === null) throw systemError("ENOENT", effect);
      const bytes = own ?? bytesOf(this.#answer(asked).content ?? "");
      return { payload: effect.text ? bytes.toString() : bytes };
    }
    const { value } = this.#answer(asked);
    if (effect.op !== "fs.list") return { value: value as Json };
    const isShown = ({ name, kind }: FileEntry): boolean =>
      kind === "file" ? rules.may("read", join(real, name)) : rules.leadsTo("read", join(real, name));
    return { value: (value as FileEntry[]).filter(isShown) };
  }

  #change(effect: FileEffect, path: string, bytes: Buffer): void {
    const own = this.#own.get(path);
    if (effect.op === "fs.write" && !effect.append) this.#own.set(path, bytes);
    else if (effect.op === "fs.write" && own !== undefined)
      this.#own.set(path, Buffer.concat(own ? [own, bytes] : [bytes]));
    else if (effect.op === "fs.remove") this.#own.set(path, null);
    else if (effect.op === "fs.rename") {
      this.#rules.require("write", this.#rules.locate(effect.to, { follow: false }), effect.to);
      if (own) this.#own.set(pathIn(this.#rules.disk, effect.to), own);
      this.#own.set(path, null);
    }
  }

  async fetch(request: HttpRequest): Promise<HttpResponse> {
    const asked = askedOfServer(request);
    const { chunks, whole, ...head } = this.#answer(asked).value as RecordedResponse;
    const missing = (): Error => this.#missing(`read the rest of the reply to ${asked}`);
    function* body(): Generator<Uint8Array> {
      for (const chunk of chunks ?? []) yield bytesOf(chunk);
      if (!whole) throw missing();
    }
    return { ...head, body: chunks ? body() : undefined };
  }

  async storage(effect: StorageEffect, payload: Payload | undefined): Promise<Answer> {
    const { listed, keys } = this.#record.stored;
    const wasListed = (start: string): boolean => listed.some((prefix) => start.startsWith(prefix));
    const requireValue = (key: string): void => {
      const isKnown = this.#draft.writes.has(key) || this.#values.has(key) || (wasListed(key) && !keys.includes(key));
      if (!isKnown) throw this.#missing(`get ${JSON.stringify(key)} from storage`);
    };
    if (effect.op === "storage.get") requireValue(effect.key);
    else if ("prefix" in effect) {
      if (!wasListed(effect.prefix)) throw this.#missing(`list storage under ${JSON.stringify(effect.prefix)}`);
      if (effect.op === "storage.entries") keys.filter((key) => key.startsWith(effect.prefix)).forEach(requireValue);
    }
    return this.#draft.perform(effect, payload);
  }

  async exec(command: Command): Promise<CommandResult> {
    return this.#answer(askedOfProgram(this.#rules.disk, command)).value as CommandResult;
  }

  async tool(name: string, input: Json): Promise<Json> {
    return (this.#answer(askedOfTool(name, input)).value ?? null) as Json;
  }

  secret(name: string): string {
    return placeholderFor(name);
  }

  random(count: number): Uint8Array {
    const recorded = this.#random.subarray(0, count);
    this.#random = this.#random.subarray(count);
    return Buffer.concat([recorded, randomBytes(count - recorded.length)]);
  }

  note(): void {}
}
