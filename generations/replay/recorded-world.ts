import { randomBytes } from "node:crypto";
import { join } from "node:path";
import type { Minimatch } from "minimatch";
import { denied } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import { placeholderFor } from "../../base/secrets/redactor.ts";
import type { Runnable } from "../../sandbox/build.ts";
import {
  type Answer,
  type Command,
  type Effects,
  type HttpRequest,
  type HttpResponse,
  SystemError,
} from "../../sandbox/effects/effects.ts";
import { fileFailure, systemError } from "../../sandbox/effects/files/disk.ts";
import { compileGlob } from "../../sandbox/effects/files/globs.ts";
import { type Access, type Bounds, FileRules } from "../../sandbox/effects/files/rules.ts";
import type { CommandResult, FileEffect, FileEntry, StorageEffect } from "../../sandbox/effects/requests.ts";
import { StorageDraft } from "../../sandbox/effects/storage/draft.ts";
import type { Payload } from "../../sandbox/protocol.ts";
import { globsAdded } from "../review/grants.ts";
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

const CHANGES = /^fs\.(write|mkdir|remove|rename)$/;

/** The world as one recorded call saw it. Effects are matched by what they ask, and none is performed. */
export class RecordedWorld implements Effects {
  /** The first thing that was asked for and not recorded. It makes the call different, even if the error is caught. */
  unrecorded: string | undefined;
  readonly #rules: FileRules;
  /** How this build's permissions for files differ from those that the call was made with. */
  readonly #gained: Record<Access, Minimatch[]>;
  readonly #isNarrower: boolean;
  readonly #record: CallRecord;
  /** Answers to the same question are given in their order, and the last one from then on. */
  readonly #answers: Map<string, Answered[]>;
  /** Files whose whole content this call has decided. Null is a removal. */
  readonly #own = new Map<string, Buffer | null>();
  readonly #values: Map<string, string | null>;
  readonly #draft: StorageDraft;
  #random: Buffer;

  constructor(record: CallRecord, plugin: Runnable["declaration"], bounds: Bounds) {
    const [old, now] = [record.globs, plugin.permissions];
    const gained = (access: Access): Minimatch[] => globsAdded(old[access], now[access]).map(compileGlob);
    this.#gained = { read: gained("read"), write: gained("write") };
    this.#isNarrower = globsAdded(now.read, old.read).length + globsAdded(now.write, old.write).length > 0;
    this.#rules = new FileRules(plugin, bounds);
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

  #next(asked: string): Answered | undefined {
    const queue = this.#answers.get(asked) ?? [];
    return queue.length > 1 ? queue.shift() : queue[0];
  }

  #answer(asked: string): Answered {
    const answer = this.#next(asked);
    if (!answer) throw this.#missing(asked);
    if (answer.error) throw new SystemError(answer.error);
    return answer;
  }

  /** Applies the new build's permissions, where they could give another answer than the old one's did. */
  #judge(effect: FileEffect, asked: string): string {
    const rules = this.#rules;
    const real = rules.locate(effect.path, { follow: true });
    const access = CHANGES.test(effect.op) ? "write" : "read";
    const recorded = this.#answers.get(asked)?.[0]?.error?.code;
    const isExact = effect.op === "fs.write" || (effect.op === "fs.read" && recorded !== "EISDIR");
    if (isExact) rules.require(access, real, effect.path);
    else if (!rules.leadsTo(access, real) && !rules.leadsTo("write", real))
      throw rules.refusal(access, real, effect.path);
    if (effect.op === "fs.rename") rules.require("write", rules.locate(effect.to, { follow: false }), effect.to);
    return real;
  }

  async file(effect: FileEffect, payload: Payload = ""): Promise<Answer> {
    try {
      return this.#file(effect, payload);
    } catch (error) {
      throw fileFailure(error, effect);
    }
  }

  #file(effect: FileEffect, payload: Payload): Answer {
    const rules = this.#rules;
    const path = pathIn(rules.disk, effect.path);
    const asked = askedOfFile(rules.disk, effect);
    // With a permission that the old build lacked, nobody knows what is behind its refusal, or missing from its listing.
    const wasDenied = this.#answers.get(asked)?.[0]?.error?.code === "denied";
    const targets = effect.op === "fs.rename" ? [path, pathIn(rules.disk, effect.to)] : [path];
    const isOpened = (glob: Minimatch): boolean => targets.some((one) => one === "." || glob.match(one, true));
    if (wasDenied && [...this.#gained.read, ...this.#gained.write].some(isOpened)) this.#answers.delete(asked);
    if (effect.op === "fs.list" && this.#gained.read.some(isOpened))
      throw this.#missing(`${asked}, with its new permissions`);
    const real = this.#isNarrower || !this.#answers.has(asked) ? this.#judge(effect, asked) : undefined;

    if (CHANGES.test(effect.op)) {
      const value = this.#answers.has(asked) ? (this.#answer(asked).value as Json) : null;
      this.#change(effect, path, Buffer.from(payload));
      return { value };
    }
    if (effect.op === "fs.read") {
      const own = this.#own.get(path);
      if (own !== undefined) {
        // What it wrote takes the recorded answer's place, if it may read that.
        rules.require("read", rules.locate(effect.path, { follow: true }), effect.path);
        this.#next(asked);
      }
      if (own === null) throw systemError("ENOENT", effect);
      const bytes = own ?? bytesOf(this.#answer(asked).content ?? "");
      return { payload: effect.text ? bytes.toString() : bytes };
    }
    const { value } = this.#answer(asked);
    if (effect.op !== "fs.list" || real === undefined) return { value: value as Json };
    const isShown = ({ name, kind }: FileEntry): boolean => {
      const target = realPath(join(real, name));
      return kind === "file" ? rules.may("read", target) : rules.leadsTo("read", target);
    };
    return { value: (value as FileEntry[]).filter(isShown) };
  }

  #change(effect: FileEffect, path: string, bytes: Buffer): void {
    const own = this.#own.get(path);
    if (effect.op === "fs.write") {
      if (!effect.append) this.#own.set(path, bytes);
      else if (own !== undefined) this.#own.set(path, Buffer.concat(own ? [own, bytes] : [bytes]));
      return;
    }
    if (effect.op === "fs.mkdir") {
      this.#own.delete(path);
      return;
    }
    const to = effect.op === "fs.rename" ? pathIn(this.#rules.disk, effect.to) : undefined;
    if (to === path) return;
    for (const known of [...this.#own.keys()]) {
      if (isWithin(path, known)) this.#own.set(known, null);
      else if (to && isWithin(to, known)) this.#own.delete(known);
    }
    this.#own.set(path, null);
    if (to && own) this.#own.set(to, own);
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
