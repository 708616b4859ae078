import { readFileSync } from "node:fs";
import { join } from "node:path";
import type IsolatedVm from "isolated-vm";
import type { FileIndex } from "../modules/stored-files.ts";
import { BUNDLE_FILE, type Frame, Kind, type Load } from "../protocol.ts";
import { BuildFiles } from "./modules/files.ts";
import type { ModuleLoader } from "./modules/loader.ts";
import { NativeCalls } from "./native/calls.ts";
import { requireStackRoom } from "./stack.ts";

/** Receives a frame from the guest. The plugin may control every argument. */
export type Send = (kind: unknown, id: unknown, json: unknown, payload: unknown) => unknown;

const [addonPath = "", librariesPath = ""] = process.argv.slice(2);
const ivm: typeof IsolatedVm = require(addonPath).ivm;

/** rho's guest libraries and their V8 code caches. A cache is machine code, so none is ever read from disk. */
const libraries = new Map<string, { source: string; cachedData?: IsolatedVm.ExternalCopy<ArrayBuffer> }>();

function compileLibrary(isolate: IsolatedVm.Isolate, name: string): IsolatedVm.Script {
  const library = libraries.get(name) ?? { source: readFileSync(join(librariesPath, `${name}.js`), "utf8") };
  const { source, cachedData } = library;
  const filename = `rho:${name}`;
  const script = isolate.compileScriptSync(source, { filename, cachedData, produceCachedData: !cachedData });
  library.cachedData ??= (script as IsolatedVm.CachedDataResult).cachedData;
  libraries.set(name, library);
  return script;
}

/** One isolate. It starts with guest/main.ts (the "core" library) loaded, and gets a plugin from a `load` frame. */
export class PluginIsolate {
  /** Whether the plugin's bundle has compiled and run. */
  hasBundle = false;
  readonly #isolate: IsolatedVm.Isolate;
  readonly #context: IsolatedVm.Context;
  readonly #handleFrame: IsolatedVm.Reference;
  /** Set once the guest has loaded its "native" library. `settle` passes it a promise's outcome, or a question. */
  #native: { calls: NativeCalls; settle: IsolatedVm.Reference } | undefined;
  #fileIndex: FileIndex | undefined;
  /** Set once the guest has loaded its "build-files" library. */
  #loader: ModuleLoader | undefined;

  constructor(memoryMb: number, send: Send) {
    this.#isolate = new ivm.Isolate({ memoryLimit: memoryMb });
    this.#context = this.#isolate.createContextSync();
    const load = (name: unknown): void => {
      // Boundary: guest -> worker. The name becomes a path. Without dots, it stays in the libraries' folder.
      if (typeof name !== "string" || !/^\w[\w/-]{0,80}$/.test(name)) return;
      if (name === "native") this.#connectNative(memoryMb);
      if (name === "build-files") this.#connectLoader(send);
      compileLibrary(this.#isolate, name).runSync(this.#context, { release: true });
    };
    load("core");
    this.#handleFrame = this.#context.evalClosureSync(
      "const boot = __rhoBoot; delete globalThis.__rhoBoot; return boot($0, $1);",
      [new ivm.Callback(send), new ivm.Callback(load)],
      { result: { reference: true } },
    );
  }

  #connectNative(memoryMb: number): void {
    if (this.#native) return;
    const calls = new NativeCalls(
      memoryMb,
      (module, message, timeout = 0) => settle.applySync(undefined, [module, message], { timeout }),
      () => this.#isolate.getHeapStatisticsSync(),
    );
    const settle: IsolatedVm.Reference = this.#context.evalClosureSync(
      "const port = { call: $0 }; globalThis.__rhoNative = port; return (to, value) => (typeof to === 'string' ? port.answer(to, value) : port.settle(to, value));",
      [new ivm.Callback((module: unknown, name: unknown, ...args: unknown[]) => calls.call(module, name, args))],
      { result: { reference: true } },
    );
    this.#native = { calls, settle };
  }

  #connectLoader(send: Send): void {
    if (this.#loader) return;
    // Loaded on first use, since it compiles a lexer. If that overflowed the stack, it would stay broken for every plugin.
    requireStackRoom();
    const { ModuleLoader }: typeof import("./modules/loader.ts") = require("./modules/loader.ts");
    const fetchChunk = (hash: string): Uint8Array => (send(Kind.chunk, 0, hash, undefined) as [string, Uint8Array])[1];
    this.#loader = new ModuleLoader(this.#isolate, this.#context, new BuildFiles(this.#fileIndex, fetchChunk));
    const functions = Object.entries(this.#loader.port);
    this.#context.evalClosureSync(
      `globalThis.__rhoFiles = { ${functions.map(([name], index) => `${name}: $${index}`)} };`,
      functions.map(([, call]) => new ivm.Callback(call)),
    );
  }

  /** Whether a native function that the guest called has yet to give its result. */
  get hasNativeWork(): boolean {
    return this.#native?.calls.hasPending ?? false;
  }

  /** Whether the guest has left so many native objects behind that the isolate should not be kept. */
  get isHeavy(): boolean {
    return this.#native?.calls.isHeavy ?? false;
  }

  /** Waits for the oldest native work. Returns a function that passes its result to the guest, as `deliver` does. */
  async awaitNativeWork(): Promise<(interruptMs?: number) => void> {
    const outcome = await this.#native?.calls.takeOutcome();
    return (timeout = 0) => this.#native?.settle.applySync(undefined, outcome, { arguments: { copy: true }, timeout });
  }

  get isDisposed(): boolean {
    return this.#isolate.isDisposed;
  }

  /** Passes a frame to the guest, and returns once its promises have run as far as they can. */
  deliver({ kind, id, json, payload, interruptMs: timeout = 0 }: Frame): unknown {
    if (kind === Kind.step) this.#loader?.reportFailures(timeout);
    if (kind === Kind.load) {
      this.#fileIndex = (JSON.parse(json) as Load).files;
      const script = this.#isolate.compileScriptSync(String(payload), { filename: BUNDLE_FILE });
      script.runSync(this.#context, { release: true, timeout });
      this.hasBundle = true;
      payload = undefined;
    }
    const body =
      typeof payload === "object"
        ? new ivm.ExternalCopy(payload, { transferOut: true }).copyInto({ release: true, transferIn: true })
        : payload;
    return this.#handleFrame.applySync(undefined, [kind, id, json, body], { timeout });
  }

  dispose(): void {
    this.#native?.calls.dispose();
    if (this.#isolate.isDisposed) return;
    this.#native?.settle.release();
    this.#loader?.dispose();
    this.#handleFrame.release();
    this.#context.release();
    this.#isolate.dispose();
  }
}
