import { invalidType } from "./shared/errors.ts";
import { refuse } from "./unavailable.ts";
import { Context } from "./vm/context.ts";

// node:vm.

type RunOptions = { timeout?: number };
type Options = string | ({ filename?: string; lineOffset?: number } & RunOptions);
type FunctionOptions = Exclude<Options, string> & { contextExtensions?: object[]; parsingContext?: object };

const contexts = new WeakMap<object, Context>();
const { eval: evaluateGlobally } = globalThis;

export const constants = Object.freeze({
  USE_MAIN_CONTEXT_DEFAULT_LOADER: Symbol("vm_dynamic_import_main_context_default"),
  DONT_CONTEXTIFY: Symbol("vm_context_no_contextify"),
});

export function isContext(object: object): boolean {
  if (Object(object) !== object) throw invalidType("object", "of type object", object);
  return contexts.has(object);
}

export function createContext(sandbox: object | symbol = {}): object {
  if (typeof sandbox === "symbol") {
    const context = new Context({});
    contexts.set(context.global, context);
    return context.global;
  }
  if (!isContext(sandbox)) contexts.set(sandbox, new Context(sandbox));
  return sandbox;
}

function findContext(object: object): Context {
  const context = contexts.get(object);
  if (!context) throw invalidType("contextifiedObject", "an vm.Context", object);
  return context;
}

/** Names the code in stack traces. */
function withName(code: string, options: Options = {}): string {
  const { filename = "evalmachine.<anonymous>", lineOffset = 0 } =
    typeof options === "string" ? { filename: options } : options;
  const body = `${code}`.replace(/^#!/, "//");
  return `${"\n".repeat(Math.max(0, lineOffset))}${body}\n//# sourceURL=${filename.replace(/[\s"']/g, "_")}`;
}

function run(work: () => unknown, options: Options | undefined): unknown {
  const timeoutMs = (options as RunOptions | undefined)?.timeout;
  if (timeoutMs === undefined) return work();
  return (require("./vm-timeout.ts") as typeof import("./vm-timeout.ts")).runWithTimeout(work, timeoutMs);
}

export const runInThisContext = (code: string, options?: Options): unknown =>
  run(() => evaluateGlobally(withName(code, options)), options);

export const runInContext = (code: string, context: object, options?: Options): unknown =>
  run(() => findContext(context).run(withName(code, options)), options);

export const runInNewContext = (code: string, sandbox?: object, options?: Options): unknown =>
  runInContext(code, createContext(sandbox), options);

export class Script {
  readonly #code: string;

  constructor(code: string, options?: Options) {
    this.#code = withName(code, options);
    new Function(this.#code); // Throws the SyntaxError now, as Node does.
  }

  runInThisContext(options?: RunOptions): unknown {
    return run(() => evaluateGlobally(this.#code), options);
  }

  runInContext(context: object, options?: RunOptions): unknown {
    return run(() => findContext(context).run(this.#code), options);
  }

  runInNewContext(sandbox?: object, options?: RunOptions): unknown {
    return this.runInContext(createContext(sandbox), options);
  }

  /** A cache is machine code, which a plugin never gets or gives. */
  createCachedData(): Buffer {
    return Buffer.alloc(0);
  }
}

export const createScript = (code: string, options?: Options): Script => new Script(code, options);

export function compileFunction(code: string, parameters: string[] = [], options: FunctionOptions = {}): unknown {
  const { contextExtensions: extensions = [], parsingContext } = options;
  new Function(...parameters, code); // Checks that the code is one function's body.
  const scopes = extensions.map((_, index) => `with (this[${index}])`).join(" ");
  const source = `(function () { ${scopes} return function (${parameters}) {${code}\n}; })`;
  const create = parsingContext ? runInContext(source, parsingContext, options) : runInThisContext(source, options);
  return (create as () => unknown).call(extensions);
}

export const measureMemory: () => never = refuse("vm", "measureMemory");
