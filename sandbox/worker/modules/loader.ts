// The worker's half of the module loader: it reads a build's files and compiles modules in one isolate. The guest's
// half, in guest/lib/modules/, decides what to load. Nothing here gives a guest more than `eval` does.
import { inspect } from "node:util";
import type IsolatedVm from "isolated-vm";
import { MB } from "../../../base/bytes.ts";
import type { LoaderPort } from "../../modules/stored-files.ts";
import { requireStackRoom } from "../stack.ts";
import type { BuildFiles } from "./files.ts";
import { type PreparedCode, prepareModule, prepareScript, SCRIPT_START } from "./prepare.ts";
import { RecentValues } from "./recent.ts";

type CodeCache = IsolatedVm.ExternalCopy<ArrayBuffer>;

/**
 * Files of builds that this worker has compiled, with V8's code caches. Every example starts in a new isolate, and so
 * loads the same files again. A code cache is machine code, so it is kept in memory only.
 */
const recentCode = new RecentValues<PreparedCode & { cachedData?: CodeCache }>(64 * MB);

/** Reads a promise without waiting: the worker's event loop stands still during a job. Only `inspect` can do that. */
function peek(promise: Promise<unknown>): { isPending: boolean; error?: Error } {
  promise.catch(() => {});
  requireStackRoom(); // The hook below must come off again.
  let error: Error | undefined;
  Reflect.set(Error.prototype, inspect.custom, function (this: Error): string {
    error = this;
    return "";
  });
  const shown = inspect(promise);
  Reflect.deleteProperty(Error.prototype, inspect.custom);
  const [, state, value = ""] = /^Promise \{\s*<(pending|rejected)>(.*)\}$/s.exec(shown) ?? [];
  if (state === "rejected") error ??= new Error(`A module threw ${value.trim()}`);
  return { isPending: state === "pending", error };
}

/** The functions of a `LoaderPort` as the worker sees them: the guest may pass anything. */
type UntrustedPort = { [Name in keyof LoaderPort]: (...args: unknown[]) => ReturnType<LoaderPort[Name]> };

export class ModuleLoader {
  readonly #isolate: IsolatedVm.Isolate;
  readonly #context: IsolatedVm.Context;
  readonly #files: BuildFiles;
  readonly #modules: IsolatedVm.Module[] = [];
  readonly #links = new Map<IsolatedVm.Module, Map<unknown, unknown>>();
  /** The ids of the modules whose evaluation waits at a top-level `await`. */
  readonly #waiting = new Set<unknown>();

  constructor(isolate: IsolatedVm.Isolate, context: IsolatedVm.Context, files: BuildFiles) {
    this.#isolate = isolate;
    this.#context = context;
    this.#files = files;
  }

  // Boundary: guest -> worker. Arguments arrive as copies, and results leave as copies.
  readonly port: UntrustedPort = {
    findListing: () => this.#files.listing,
    readBytes: (extent) => new Uint8Array(this.#files.read(this.#files.parseExtent(extent))),
    readText: (extent) => this.#readText(extent),
    compileScript: (name, source) => {
      const { compiled } = this.#compile(String(name), source, prepareScript, (code, options) =>
        this.#isolate.compileScriptSync(code, { ...options, columnOffset: -SCRIPT_START.length }),
      );
      compiled.runSync(this.#context, { release: true });
    },
    compileModule: (name, source) => {
      const { compiled, imports, exports } = this.#compile(String(name), source, prepareModule, (code, options) =>
        this.#isolate.compileModuleSync(code, options),
      );
      return { id: this.#modules.push(compiled) - 1, imports, exports };
    },
    link: (id, dependencies) =>
      void this.#links.set(this.#getModule(id), new Map(dependencies as [unknown, unknown][])),
    evaluate: (id) => {
      this.#getModule(id).instantiateSync(this.#context, (specifier, importer) => {
        const dependency = this.#links.get(importer)?.get(specifier);
        if (dependency !== undefined) return this.#getModule(dependency);
        throw new Error(`Cannot load '${specifier}': it failed to load before, or a require() leads to it in a cycle.`);
      });
      const error = this.#evaluate(id);
      if (error) throw error;
    },
  };

  #readText(extent: unknown): string {
    return this.#files.read(this.#files.parseExtent(extent)).toString();
  }

  #getModule(id: unknown): IsolatedVm.Module {
    const module = typeof id === "number" ? this.#modules[id] : undefined;
    if (!module) throw new RangeError("There is no such module.");
    return module;
  }

  #compile<T>(
    filename: string,
    source: unknown,
    prepare: (name: string, text: string) => PreparedCode,
    compile: (code: string, options: IsolatedVm.ScriptInfo) => T,
  ): PreparedCode & { compiled: T } {
    requireStackRoom(); // The lexer, the caches and Node's TypeScript compiler serve every plugin in this worker.
    if (typeof source === "string") {
      const prepared = prepare(filename, source);
      return { ...prepared, compiled: compile(prepared.code, { filename }) };
    }
    // The key covers all that the code is made from, so no guest can plant code for another.
    const key = `${prepare === prepareModule} ${this.#files.toKey(this.#files.parseExtent(source))} ${filename}`;
    const known = recentCode.get(key);
    if (known) return { ...known, compiled: compile(known.code, { filename, cachedData: known.cachedData }) };
    const prepared = prepare(filename, this.#readText(source));
    const compiled = compile(prepared.code, { filename, produceCachedData: true });
    const { cachedData } = compiled as IsolatedVm.CachedDataResult;
    // A code cache takes about as much room as its code.
    recentCode.add(key, { ...prepared, cachedData }, key.length + 2 * prepared.code.length);
    return { ...prepared, compiled };
  }

  /** Returns the error if the module has failed. For a module that was evaluated before, this only reads its state. */
  #evaluate(id: unknown): Error | undefined {
    const { isPending, error } = peek(this.#getModule(id).evaluateSync({ promise: true }) as Promise<unknown>);
    if (isPending) this.#waiting.add(id);
    else this.#waiting.delete(id);
    return error;
  }

  /** Tells the guest of each module that has failed after a top-level `await`. Call this once the guest is idle. */
  reportFailures(timeout: number): void {
    for (const id of [...this.#waiting]) {
      const error = this.#evaluate(id);
      if (error)
        this.#context.evalClosureSync("__rhoLoader.fail($0, $1)", [id, error], { arguments: { copy: true }, timeout });
    }
  }

  dispose(): void {
    for (const module of this.#modules) module.release();
  }
}
