// Runs code with an object as its global scope. An isolate has one realm, so this is a `with` statement around `eval`:
// the code sees only that object and the language's built-ins, but it shares those built-ins with the plugin.

type Globals = Record<PropertyKey, unknown>;
/** Evaluates code in some scope, to read the variables there. */
type Evaluate = (code: string) => unknown;

const { names } = require("node/language-globals") as { names: string[] };
const BUILT_INS: ReadonlySet<PropertyKey> = new Set(names);
const NOT_DECLARED = Symbol();

// These may also match in strings and comments, which does no harm: a match is only a name to look for.
const DECLARATIONS = /\b(var|let|const|class|function)\b[\s*]*([\p{ID_Start}$_][\p{ID_Continue}$]*)/gu;
const ASSIGNMENTS = /(?<![\w$.])[a-z$_][\w$]*(?=\s*=(?![=>]))/gi;
const STRICT = /^(?:\s|\/\/.*\n|\/\*(?:[^*]|\*(?!\/))*\*\/)*(["'])use strict\1/;

/** Sloppy mode is needed for `with`, and a bundle is strict, so this is compiled from text. */
const evaluateWith = new Function(
  "arguments[1]((__rhoName) => eval(__rhoName)); with (arguments[0]) return eval(arguments[0].__rhoCode);",
) as (this: object, scope: object, shareScope: (evaluate: Evaluate) => void) => unknown;

export class Context {
  readonly #sandbox: Globals;
  /** The top-level `let`, `const` and `class` of earlier scripts, each with the scope that holds it. */
  readonly #lexical = new Map<PropertyKey, Evaluate>();
  /** Names that a script may assign without declaring them. They must land in the sandbox. */
  readonly #assigned = new Set<PropertyKey>();
  /** What the code sees as `globalThis` and `this`. */
  readonly global: object;
  #isProbing = false;

  constructor(sandbox: object) {
    this.#sandbox = sandbox as Globals;
    this.global = new Proxy(this.#sandbox, {
      has: (_, name) => name in sandbox || BUILT_INS.has(name),
      get: (_, name) => this.#read(name),
    });
  }

  #read(name: PropertyKey): unknown {
    if (name in this.#sandbox || !BUILT_INS.has(name)) return this.#sandbox[name];
    return name === "globalThis" ? this.global : Reflect.get(globalThis, name);
  }

  /** Returns a variable's value if the scope itself declares it, and doesn't just see it further out. */
  #probe(evaluate: Evaluate | undefined, name: string): unknown {
    this.#isProbing = true;
    try {
      return evaluate ? evaluate(name) : NOT_DECLARED;
    } catch {
      return NOT_DECLARED;
    } finally {
      this.#isProbing = false;
    }
  }

  #createScope(hooks: Globals): object {
    const lexical = this.#lexical;
    const isKnown = (name: PropertyKey): boolean =>
      name in this.global || lexical.has(name) || this.#assigned.has(name) || Object.hasOwn(hooks, name);
    return new Proxy(Object.create(null), {
      // The plugin's own globals are hidden too. Any other name is left to V8, which throws a ReferenceError.
      has: (_, name) => this.#isProbing || isKnown(name) || name in globalThis,
      get: (_, name) => {
        if (name === Symbol.unscopables) return undefined;
        if (Object.hasOwn(hooks, name)) return hooks[name];
        if (this.#isProbing && name !== "eval") return NOT_DECLARED;
        const holder = lexical.get(name);
        return holder ? holder(name as string) : this.#read(name);
      },
      set: (_, name, value) => {
        const assign = lexical.get(name)?.(`(__rhoValue) => ${name as string} = __rhoValue`) as Evaluate | undefined;
        assign?.(value);
        return assign !== undefined || Reflect.set(this.#sandbox, name, value);
      },
    });
  }

  run(code: string): unknown {
    const declarations = Array.from(code.matchAll(DECLARATIONS), ([, keyword = "", name = ""]) => ({ keyword, name }));
    for (const [name] of code.matchAll(ASSIGNMENTS)) this.#assigned.add(name);
    let [outer, inner]: (Evaluate | undefined)[] = [];
    const hoistFunctions = (): void => {
      for (const { keyword, name } of declarations) {
        const value = keyword === "function" ? this.#probe(outer, name) : undefined;
        if (typeof value === "function" && value !== Reflect.get(globalThis, name)) this.#sandbox[name] = value;
      }
    };
    // The prefix is on the script's first line, and a `const` has no value, so neither line numbers nor the result change.
    const prefix = `${STRICT.test(code) ? '"use strict";' : ""}const {} = __rhoBegin((__rhoName) => eval(__rhoName));`;
    const __rhoBegin = (evaluate: Evaluate): object => {
      inner = evaluate;
      hoistFunctions();
      return {};
    };
    const scope = this.#createScope({ __rhoCode: prefix + code, __rhoBegin });
    try {
      return evaluateWith.call(this.global, scope, (evaluate) => (outer = evaluate));
    } finally {
      for (const { keyword, name } of declarations) {
        const value = this.#probe(inner, name);
        if (value === NOT_DECLARED || !inner) continue;
        if (keyword === "var" || keyword === "function") this.#sandbox[name] = value;
        else this.#lexical.set(name, inner);
      }
    }
  }
}
