import { subtle } from "node:crypto";
import { basename, resolve } from "node:path";
import type { Message } from "@earendil-works/pi-ai";
import { CANCELLED, unlessAborted } from "../../base/abort.ts";
import { Deadline } from "../../base/clock.ts";
import { errorMessage, toError } from "../../base/errors.ts";
import { keepNewest } from "../../base/recent.ts";
import { clip } from "../../base/text.ts";
import type { Context } from "../../kernel/capability.ts";
import type { Attribution } from "../events.ts";
import type { ModelClient } from "../models/client.ts";
import type { AgentOptions } from "../options.ts";
import {
  type AttachmentInfo,
  formatLabel,
  getAttachment,
  getUserParts,
  leftOutPart,
  PAGE_TOKENS,
  type Part,
} from "./blocks.ts";
import { type Attachment, formatMegabytes, MAX_ATTACHED, RESOLVE_TIMEOUT_MS } from "./input.ts";
import { type Inspection, inspectFile, readAttachment } from "./inspect.ts";
import { readPdf } from "./pdf.ts";
import type { PdfText } from "./pdf-reader.ts";

const MAX_NAME_CHARS = 200;
const MAX_DETAIL_CHARS = 300;
const NOT_LOADED = "it could not be loaded";
const NO_ROOM =
  `a request holds ${MAX_ATTACHED.pages} pages, ${formatMegabytes(MAX_ATTACHED.bytes)} and ${MAX_ATTACHED.files} files ` +
  "at most, and other attachments fill it";

type TargetModel = Pick<ModelClient, "label" | "takesPdfs"> & {
  model: Pick<ModelClient["model"], "input" | "contextWindow">;
};

/** Tracks how many more pages, bytes and files one request may hold. */
class RequestQuota {
  #left: Record<keyof typeof MAX_ATTACHED, number> = { ...MAX_ATTACHED };

  get pagesTaken(): number {
    return MAX_ATTACHED.pages - this.#left.pages;
  }

  take({ pages = 0, bytes = 0 }: AttachmentInfo): boolean {
    const left = { pages: this.#left.pages - pages, bytes: this.#left.bytes - bytes, files: this.#left.files - 1 };
    if (Object.values(left).some((amount) => amount < 0)) return false;
    this.#left = left;
    return true;
  }
}

interface AttachmentParts extends Pick<AgentOptions, "cwd" | "pdfReader" | "resolveAttachment" | "clock"> {
  ctx: Context;
  sessionId: string | undefined;
  by: Attribution;
}

/** One conversation's attachments. `take` stores them in a prompt, and `prepare` adapts them to each request. */
export class Attachments {
  readonly #parts: AttachmentParts;
  /** The `attachment.problem` messages emitted since files were last attached, so that each is emitted once. */
  readonly #reported = new Set<string>();
  /** Parsed PDFs by content hash. A `ref` is fetched again for each request, but needn't be parsed again. */
  readonly #pdfs = new Map<string, PdfText | string>();
  #prepared = new Map<Message, Message>();

  constructor(parts: AttachmentParts) {
    this.#parts = parts;
  }

  /** Reads the files, and returns the blocks to store in the prompt. Rejects only when `signal` aborts. */
  async take(given: readonly Attachment[], signal: AbortSignal): Promise<Part[]> {
    const { ctx, by, cwd = "." } = this.#parts;
    const quota = new RequestQuota();
    const parts: Part[] = [];
    if (given.length > 0) this.#reported.clear();
    for (const [place, file] of given.entries()) {
      const { path, data, ref } = file as { path?: string; data?: Uint8Array; ref?: string };
      const called = ctx.redact(file.name || (path && basename(path)) || `attachment ${place + 1}`);
      const name = clip(called.replace(/\p{Cc}/gu, " "), MAX_NAME_CHARS, "").toWellFormed();
      let part: Part = { type: "text", text: formatLabel(name), attachment: { name, ref } };
      if (ref === undefined) {
        const bytes = data ?? (await readAttachment(resolve(cwd, path ?? ""), signal));
        part = await this.#toPart(name, bytes, signal);
      }
      if (part.attachment && !quota.take(part.attachment)) part = this.#leaveOut(name, NO_ROOM);
      const { pages, bytes } = part.attachment ?? {};
      if (part.attachment) ctx.emit("attachment.added", { name, ref, pages, bytes, ...by });
      parts.push(part);
    }
    return parts;
  }

  /** Fetches each `ref`, and adapts the attachments to the model. If too many, those of newer prompts are kept. */
  async prepare(messages: readonly Message[], client: TargetModel, signal: AbortSignal): Promise<void> {
    const holders = messages.filter((message) => getUserParts(message).some(getAttachment)).reverse();
    const fetched = new Map<string, Promise<Uint8Array | undefined>>();
    for (const part of holders.flatMap(getUserParts)) {
      const ref = getAttachment(part)?.ref;
      if (ref !== undefined && !fetched.has(ref) && fetched.size < MAX_ATTACHED.files)
        fetched.set(ref, this.#fetch(ref, getAttachment(part)?.name ?? "", signal));
    }
    const quota = new RequestQuota();
    const prepared = new Map<Message, Message>();
    for (const message of holders) {
      const content: Part[] = [];
      for (const kept of getUserParts(message)) {
        const { name = "", ref } = getAttachment(kept) ?? {};
        let part = kept;
        if (ref !== undefined) {
          const bytes = fetched.has(ref) ? await fetched.get(ref) : NO_ROOM;
          part = bytes ? await this.#toPart(name, bytes, signal) : leftOutPart(name, NOT_LOADED);
        }
        if (signal.aborted) throw toError(CANCELLED);
        content.push(...this.#adaptToModel(part, client, quota));
      }
      prepared.set(message, { ...message, content } as Message);
    }
    this.#prepared = prepared;
  }

  /** Returns the messages with their attachments as the last `prepare` left them. */
  sendable(messages: readonly Message[]): Message[] {
    return messages.map((message) => this.#prepared.get(message) ?? message);
  }

  #adaptToModel(part: Part, { model, label, takesPdfs }: TargetModel, quota: RequestQuota): Part[] {
    const attached = getAttachment(part);
    if (!attached) return [part];
    const { name, data, gap } = attached;
    if (part.type === "image" && !model.input.includes("image"))
      return [this.#leaveOut(name, `${label} takes no pictures`, "If it does, set pictures = true in models.toml")];
    if (!quota.take(attached)) return [this.#leaveOut(name, NO_ROOM)];
    if (part.type === "image") return [{ type: "text", text: formatLabel(name) }, part];
    const isCrowded = model.contextWindow > 0 && quota.pagesTaken * PAGE_TOKENS > model.contextWindow / 2;
    if (data && takesPdfs && !isCrowded) return [part];
    if (data && takesPdfs) this.#report(name, true, `its pages would crowd the context of ${label}`);
    if (gap) this.#report(name, true, gap);
    return [{ type: "text", text: part.text }];
  }

  // Boundary: embedding program -> model. A `resolveAttachment` error may name a private host: no model sees it.
  async #fetch(ref: string, name: string, stop: AbortSignal): Promise<Uint8Array | undefined> {
    const { resolveAttachment, clock, sessionId, ctx } = this.#parts;
    using late = new Deadline(RESOLVE_TIMEOUT_MS, clock);
    const signal = AbortSignal.any([stop, late.signal]);
    try {
      if (!resolveAttachment) throw new Error("Only the program that attached it has its bytes, by resolveAttachment");
      const bytes: unknown = await unlessAborted(Promise.try(resolveAttachment, ref, { signal, sessionId }), signal);
      if (bytes instanceof Uint8Array) return bytes;
      throw new Error("resolveAttachment must give a Uint8Array");
    } catch (error) {
      const said = late.signal.aborted
        ? `It took over ${RESOLVE_TIMEOUT_MS / 1000} s`
        : ctx.redact(errorMessage(error));
      if (!stop.aborted)
        this.#report(name, false, `${NOT_LOADED}. ${said.slice(0, MAX_DETAIL_CHARS).replace(/\.$/, "")}`);
      return undefined;
    }
  }

  async #read(bytes: Buffer, signal: AbortSignal): Promise<PdfText | string> {
    const { pdfReader } = this.#parts;
    if (!pdfReader) return "this agent has no reader of PDFs";
    const hash = Buffer.from(await subtle.digest("SHA-256", bytes as Uint8Array<ArrayBuffer>)).toString("hex");
    const pdf = this.#pdfs.get(hash) ?? (await readPdf(pdfReader, bytes, signal));
    keepNewest(this.#pdfs, hash, pdf, MAX_ATTACHED.files);
    return pdf;
  }

  /** `given` is the file's bytes, or the reason why there are none. */
  async #toPart(name: string, given: Uint8Array | string, signal: AbortSignal): Promise<Part> {
    const read = (pdf: Buffer): Promise<PdfText | string> => this.#read(pdf, signal).catch(errorMessage);
    const inspection: Inspection =
      typeof given === "string"
        ? { why: given }
        : await inspectFile(this.#parts.ctx, name, Buffer.from(given.buffer, given.byteOffset, given.byteLength), read);
    if (signal.aborted) throw toError(CANCELLED); // A read that was aborted must not be reported as a bad file.
    if ("why" in inspection) return this.#leaveOut(name, inspection.why);
    if (inspection.caveat) this.#report(name, true, inspection.caveat);
    return inspection.part;
  }

  #leaveOut(name: string, why: string, remedy?: string): Part {
    this.#report(name, false, remedy ? `${why}. ${remedy}` : why);
    return leftOutPart(name, why);
  }

  #report(name: string, asText: boolean, why: string): void {
    const message = `${JSON.stringify(name)} is ${asText ? "sent as text only" : "not sent"}: ${why}.`;
    if (this.#reported.has(message)) return;
    this.#reported.add(message);
    this.#parts.ctx.emit("attachment.problem", { name, message, ...this.#parts.by });
  }
}
