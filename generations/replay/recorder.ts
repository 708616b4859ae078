import { isUtf8 } from "node:buffer";
import type { Json } from "../../base/json.ts";
import type {
  Answer,
  Command,
  Effects,
  HttpRequest,
  HttpResponse,
  OffTheClock,
} from "../../sandbox/effects/effects.ts";
import type { CommandResult, FileEffect, StorageEffect } from "../../sandbox/effects/requests.ts";
import { sizeOf } from "../../sandbox/frames.ts";
import type { Note, Payload } from "../../sandbox/protocol.ts";
import {
  type Answered,
  askedOfFile,
  askedOfProgram,
  askedOfServer,
  askedOfTool,
  type CallRecord,
  type Content,
  contentOf,
  detailOfRequest,
  errorFields,
  pathIn,
  type RecordedResponse,
  type SideEffects,
} from "./record.ts";

type Noted = Pick<CallRecord, "answers" | "random" | "stored" | "deeds">;

export const noEffects = (): Noted => ({
  answers: [],
  random: [],
  stored: { values: [], listed: [], keys: [] },
  deeds: { files: [], requests: [], storage: [] },
});

/** Stands between a call and its effects, and notes what passes. Past `roomBytes` it lets go of all that it noted. */
export class Recorder implements Effects {
  readonly #inner: Effects;
  readonly #root: string;
  readonly #limitBytes: number;
  #roomBytes: number;
  #answers: Answered[] = [];
  #random: Content[] = [];
  #deeds: Omit<SideEffects, "storage"> = { files: [], requests: [] };
  readonly #stored = new Map<string, string | null>();
  readonly #written = new Map<string, string | null>();
  readonly #keys = new Set<string>();
  readonly #listed: string[] = [];

  constructor(inner: Effects, root: string, roomBytes: number) {
    this.#inner = inner;
    this.#root = root;
    this.#limitBytes = roomBytes;
    this.#roomBytes = roomBytes;
  }

  /** All that it was asked to fit, until the room ran out. */
  get usedBytes(): number {
    return this.#limitBytes - this.#roomBytes;
  }

  /** Whether that much more still fits. */
  fits(bytes: number): boolean {
    if (this.#roomBytes < 0) return false;
    this.#roomBytes -= bytes;
    if (this.#roomBytes >= 0) return true;
    [this.#answers, this.#random, this.#deeds] = [[], [], { files: [], requests: [] }];
    for (const held of [this.#stored, this.#written, this.#keys]) held.clear();
    this.#listed.length = 0;
    return false;
  }

  get noted(): Noted {
    return {
      answers: this.#answers,
      random: this.#random,
      stored: { values: [...this.#stored], keys: [...this.#keys], listed: this.#listed },
      deeds: { files: this.#deeds.files, requests: this.#deeds.requests, storage: [...this.#written] },
    };
  }

  /** Bytes that are text are kept as text, where a secret can be found and a difference shown. */
  #content(payload: Payload): Content {
    if (!this.fits(sizeOf(payload))) return "";
    return contentOf(typeof payload !== "string" && isUtf8(payload) ? Buffer.from(payload).toString() : payload);
  }

  async #answered<T>(asked: string, work: Promise<T>, note: (result: T) => Omit<Answered, "asked">): Promise<T> {
    try {
      const result = await work;
      const answer = this.#roomBytes < 0 ? {} : note(result);
      if (this.fits(asked.length + (JSON.stringify(answer.value)?.length ?? 0)))
        this.#answers.push({ asked, ...answer });
      return result;
    } catch (error) {
      if (this.fits(asked.length)) this.#answers.push({ asked, error: errorFields(error) });
      throw error;
    }
  }

  #requested(asked: string, detail?: string): string {
    if (this.fits(asked.length + (detail?.length ?? 0))) this.#deeds.requests.push({ asked, detail });
    return asked;
  }

  file(effect: FileEffect, payload: Payload = "", signal?: AbortSignal, wait?: OffTheClock): Promise<Answer> {
    const work = this.#inner.file(effect, payload, signal, wait);
    if (this.#roomBytes < 0) return work;
    return this.#answered(askedOfFile(this.#root, effect), work, (answer) => {
      const path = pathIn(this.#root, effect.path);
      const { files } = this.#deeds;
      if (effect.op === "fs.write")
        files.push({ op: effect.append ? "append" : "write", path, content: this.#content(payload) });
      else if (effect.op === "fs.remove") files.push({ op: "remove", path });
      else if (effect.op === "fs.rename") files.push({ op: "rename", path, to: pathIn(this.#root, effect.to) });
      return { value: answer.value, content: answer.payload === undefined ? undefined : this.#content(answer.payload) };
    });
  }

  async fetch(request: HttpRequest, signal: AbortSignal, wait?: OffTheClock): Promise<HttpResponse> {
    const work = this.#inner.fetch(request, signal, wait);
    if (!this.fits(sizeOf(request.body))) return work;
    const asked = this.#requested(askedOfServer(request), detailOfRequest(request));
    let value: RecordedResponse | undefined;
    const response = await this.#answered(asked, work, ({ status, statusText, headers, body }) => {
      value = { status, statusText, headers, chunks: body ? [] : null, whole: !body };
      return { value };
    });
    return response.body && value ? { ...response, body: this.#tapped(response.body, value) } : response;
  }

  async *#tapped(body: NonNullable<HttpResponse["body"]>, response: RecordedResponse): AsyncGenerator<Uint8Array> {
    for await (const chunk of body) {
      const content = this.#content(chunk);
      if (this.#roomBytes >= 0) response.chunks?.push(content);
      yield chunk;
    }
    response.whole = true;
  }

  async storage(
    effect: StorageEffect,
    payload: Payload | undefined,
    signal: AbortSignal,
    wait: OffTheClock,
  ): Promise<Answer> {
    const answer = await this.#inner.storage(effect, payload, signal, wait);
    const bytes = sizeOf(payload) + sizeOf(answer.payload) + JSON.stringify([effect, answer.value]).length;
    if (!this.fits(bytes)) return answer;
    const saw = (key: string, value: string | null): void => {
      if (!this.#written.has(key)) this.#stored.set(key, value);
    };
    if (effect.op === "storage.get") saw(effect.key, answer.payload === undefined ? null : String(answer.payload));
    else if (!("prefix" in effect)) this.#written.set(effect.key, effect.op === "storage.set" ? String(payload) : null);
    else {
      const entries: [string, Json][] = effect.op === "storage.entries" ? JSON.parse(String(answer.payload)) : [];
      for (const [key, value] of entries) saw(key, JSON.stringify(value));
      const keys = effect.op === "storage.list" ? (answer.value as string[]) : entries.map(([key]) => key);
      for (const key of keys) if (!this.#written.has(key)) this.#keys.add(key);
      this.#listed.push(effect.prefix);
    }
    return answer;
  }

  exec(command: Command, signal: AbortSignal, wait: OffTheClock): Promise<CommandResult> {
    const work = this.#inner.exec(command, signal, wait);
    if (!this.fits(sizeOf(command.stdin))) return work;
    return this.#answered(this.#requested(askedOfProgram(this.#root, command)), work, (value) => ({ value }));
  }

  tool(name: string, input: Json, signal: AbortSignal, wait: OffTheClock): Promise<Json> {
    const work = this.#inner.tool(name, input, signal, wait);
    if (this.#roomBytes < 0) return work;
    return this.#answered(this.#requested(askedOfTool(name, input)), work, (value) => ({ value }));
  }

  secret(name: string): string {
    return this.#inner.secret(name);
  }

  random(count: number): Uint8Array {
    const bytes = this.#inner.random(count);
    if (this.fits(count)) this.#random.push(contentOf(bytes));
    return bytes;
  }

  note(note: Note): void {
    this.#inner.note(note);
  }
}
