import { readFileSync } from "node:fs";
import { join } from "node:path";
import type IsolatedVm from "isolated-vm";
import { BUNDLE_FILE, type Frame, Kind } from "../protocol.ts";

/** Everything but `kind` and `id` is chosen by the plugin. */
export type Send = (kind: unknown, id: unknown, json: unknown, payload: unknown) => unknown;

const [addonPath = "", librariesPath = ""] = process.argv.slice(2);
const ivm: typeof IsolatedVm = require(addonPath).ivm;

/** Code caches are machine code, so they are made by this process from rho's own files, and never stored. */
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

/** One isolate, with the guest's core running in it. */
export class Guest {
  /** Whether the plugin's bundle has compiled and run. */
  hasBundle = false;
  readonly #isolate: IsolatedVm.Isolate;
  readonly #context: IsolatedVm.Context;
  readonly #turn: IsolatedVm.Reference;

  constructor(memoryMb: number, send: Send) {
    this.#isolate = new ivm.Isolate({ memoryLimit: memoryMb });
    this.#context = this.#isolate.createContextSync();
    const load = (name: unknown): void => {
      // Boundary: guest -> worker. The name becomes a path.
      if (typeof name !== "string" || !/^[a-z0-9-]{1,40}$/.test(name)) return;
      compileLibrary(this.#isolate, name).runSync(this.#context, { release: true });
    };
    load("core");
    this.#turn = this.#context.evalClosureSync(
      "const { boot } = __rhoCore; delete globalThis.__rhoCore; return boot($0, $1);",
      [new ivm.Callback(send), new ivm.Callback(load)],
      { result: { reference: true } },
    );
  }

  get isDisposed(): boolean {
    return this.#isolate.isDisposed;
  }

  /** Gives the guest a frame, and returns once its promises have run as far as they can. */
  turn({ kind, id, json, payload, remainingMs = 0 }: Frame): unknown {
    const timeout = remainingMs; // isolated-vm takes 0 for no timeout.
    if (kind === Kind.load) {
      const script = this.#isolate.compileScriptSync(String(payload), { filename: BUNDLE_FILE });
      script.runSync(this.#context, { release: true, timeout });
      this.hasBundle = true;
      payload = undefined;
    }
    const body =
      typeof payload === "object"
        ? new ivm.ExternalCopy(payload, { transferOut: true }).copyInto({ release: true, transferIn: true })
        : payload;
    return this.#turn.applySync(undefined, [kind, id, json, body], { timeout });
  }

  dispose(): void {
    if (this.#isolate.isDisposed) return;
    this.#turn.release();
    this.#context.release();
    this.#isolate.dispose();
  }
}
