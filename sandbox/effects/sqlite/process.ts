// The host's side of one database process (sqlite/main.ts).
import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { readdirSync, statSync } from "node:fs";
import type { Socket } from "node:net";
import { join } from "node:path";
import pLimit from "p-limit";
import { KB } from "../../../base/bytes.ts";
import { errorMessage, RhoError } from "../../../base/errors.ts";
import { orUndefined } from "../../../base/fallback.ts";
import { entryAt, tryListFolder } from "../../../base/files.ts";
import { builtFile } from "../../../base/installation.ts";
import { sendSignal } from "../../../base/processes.ts";
import type { WorkerSite } from "../../pool/companions.ts";
import { findChildPid, keepHostAlive, launchNode, unavailable } from "../../pool/launch.ts";
import { createMeter, type Meter } from "../../pool/meter.ts";
import { pauseWithHost } from "../../pool/pause-with-host.ts";
import type { Command } from "../../sqlite/commands.ts";
import type { Reply } from "../../sqlite/messages.ts";
import { encodeMessage, HEADER_BYTES, MessageKind, measureMessage } from "../../sqlite/pipe.ts";
import type { Bounds } from "../files/rules.ts";
import { TempFolder } from "../files/temp-folder.ts";
import { SystemError } from "../handler.ts";
import { listMounts, type View } from "./view.ts";

const ended = (): RhoError => new RhoError("crashed", { problem: "The database's process ended." });

export class DatabaseProcess implements AsyncDisposable {
  /** A folder of its own, for private copies and SQLite's temporary files. The host must follow no link in it. */
  readonly scratch: string;
  readonly exited: Promise<unknown>;
  /** The start of what it wrote to stderr. */
  stderr = "";
  isAlive = true;
  /** Whether the worker may be talking to it. An answer to the host shows that it no longer is. */
  hasLine = false;
  meter: Meter | undefined;
  startMb = 0;
  readonly #child: ChildProcess;
  readonly #channel: Socket;
  readonly #inOrder = pLimit(1);
  #pid: number | undefined;
  #stopPausing: (() => Promise<void>) | undefined;
  #awaited: PromiseWithResolvers<string> | undefined;
  #chunks: Buffer[] = [];
  #buffered = 0;

  constructor(site: Omit<WorkerSite, "line"> & Partial<WorkerSite>, bounds: Bounds, view: View | undefined) {
    const folder = new TempFolder();
    this.scratch = folder.open(bounds);
    const script = builtFile("database.cjs");
    const child = launchNode({
      bubblewrap: site.bubblewrap,
      region: site.region,
      line: site.line,
      args: ["--no-warnings", script, this.scratch],
      files: [script],
      mounts: [...(view ? listMounts(view, bounds) : []), "--bind", this.scratch, this.scratch],
      env: { SQLITE_TMPDIR: this.scratch },
    });
    this.#child = child;
    this.#channel = child.stdio[3] as Socket;
    this.#channel.on("data", (chunk: Buffer) => this.#receive(chunk)).on("error", () => this.kill());
    child.stderr?.on("data", (chunk: Buffer) => {
      if (this.stderr.length < 2 * KB) this.stderr += chunk.toString();
    });
    child.on("error", (error) => {
      this.stderr += error.message;
    });
    child.once("exit", () => {
      this.#pid = undefined;
      child.stdin?.destroy();
    });
    this.exited = new Promise((resolve) => child.once("close", resolve)).then(() => {
      this.isAlive = false;
      this.meter?.[Symbol.dispose]();
      this.meter = undefined;
      this.#awaited?.reject(ended());
      return Promise.all([folder.remove(), this.#stopPausing?.()]);
    });
    folder.unref();
  }

  async start(isInBubblewrap: boolean): Promise<void> {
    try {
      await once(this.#child, "spawn");
      [this.#pid] = await Promise.all([findChildPid(this.#child, isInBubblewrap), this.command({ do: "list" })]);
      this.meter = createMeter(Number(this.#pid));
      this.startMb = this.meter.residentMb();
      keepHostAlive(this.#child, false);
    } catch (error) {
      this.kill();
      throw unavailable(`A database process could not start: ${this.stderr.trim() || errorMessage(error)}`);
    }
  }

  get isBusy(): boolean {
    return this.hasLine || this.#inOrder.activeCount + this.#inOrder.pendingCount > 0;
  }

  #exchange(kind: number, text: string): Promise<string> {
    return this.#inOrder(async () => {
      if (!this.isAlive) throw ended();
      this.#awaited = Promise.withResolvers();
      this.#channel.write(encodeMessage(kind, text));
      const reply = await this.#awaited.promise;
      this.hasLine = false;
      return reply;
    });
  }

  /** Passes on a guest's request. The host reads neither it nor the reply. */
  request(text: string): Promise<string> {
    return this.#exchange(MessageKind.data, text);
  }

  /** Returns the reply as it came, for the guest. */
  relay(command: Command): Promise<string> {
    return this.#exchange(MessageKind.command, JSON.stringify(command));
  }

  // Boundary: database process -> host. It has run the guest's SQL, so its reply is as untrusted as the guest.
  async command(command: Command): Promise<unknown> {
    const { value, error }: Reply = JSON.parse((await this.relay(command)).slice(0, 64 * KB));
    if (!error) return value;
    const { message, code = "ERR_SQLITE_ERROR", errcode, errstr } = error;
    const details = errcode === undefined ? {} : { errcode: Number(errcode), errstr: String(errstr) };
    throw new SystemError({ code: String(code), message: String(message), ...details });
  }

  #receive(chunk: Buffer): void {
    if (!this.isAlive) return;
    this.#chunks.push(chunk);
    this.#buffered += chunk.length;
    if (this.#buffered < HEADER_BYTES) return;
    const size = orUndefined(() => measureMessage(Buffer.concat(this.#chunks, HEADER_BYTES)));
    if (size === undefined || !this.#awaited || this.#buffered > size) this.kill();
    if (!this.isAlive || this.#buffered !== size) return;
    const bytes = this.#chunks.length === 1 ? chunk : Buffer.concat(this.#chunks);
    this.#awaited?.resolve(bytes.toString("utf8", HEADER_BYTES));
    [this.#awaited, this.#chunks, this.#buffered] = [undefined, [], 0];
  }

  /** The size of its scratch files. SQLite deletes a temporary file as soon as it has opened it, so /proc finds those. */
  measureScratch(): number {
    let bytes = 0;
    for (const { name } of tryListFolder(this.scratch)) bytes += entryAt(join(this.scratch, name))?.size ?? 0;
    const descriptors = `/proc/${this.#pid}/fd`;
    for (const fd of orUndefined(() => readdirSync(descriptors)) ?? []) {
      const stats = orUndefined(() => statSync(join(descriptors, fd)));
      if (stats?.isFile() && stats.nlink === 0) bytes += stats.size;
    }
    return bytes;
  }

  pauseWithHost(): void {
    if (this.#pid !== undefined) this.#stopPausing ??= pauseWithHost(this.#pid);
  }

  /** Outside a job, nothing else makes the host wait for a reply. */
  keepHostAlive(): void {
    keepHostAlive(this.#child, true);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.kill();
    await this.exited;
  }

  kill(): void {
    if (!this.isAlive) return;
    this.isAlive = false;
    keepHostAlive(this.#child, true); // The host must stay until it has reaped the process.
    if (this.#child.exitCode === null && this.#child.signalCode === null)
      sendSignal(this.#pid ?? Number(this.#child.pid), "SIGKILL");
  }
}
