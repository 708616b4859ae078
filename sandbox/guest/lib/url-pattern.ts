// URLPattern, which Node implements in C++. The worker compiles and matches, from the constructor's arguments.
import type { createUrl } from "../../worker/native/url.ts";
import { nativeModule } from "./native.ts";
import { codedError } from "./shared/errors.ts";
import { labelClass, pick } from "./shared/inspectable.ts";

const native = nativeModule<typeof createUrl>("url");

const PARTS = ["protocol", "username", "password", "hostname", "port", "pathname", "search", "hash"];
const FIELDS = [...PARTS, "baseURL", "ignoreCase"];

/** Only plain data can go to the worker, so a URL or any other object goes as the fields that Node would read. */
function toPlain(arg: unknown): unknown {
  if (Object(arg) !== arg) return arg;
  const fields = FIELDS.map((name) => [name, Reflect.get(arg as object, name)]);
  return Object.fromEntries(fields.filter(([, value]) => typeof value === "string" || typeof value === "boolean"));
}

export class URLPattern {
  readonly #args: unknown[];
  readonly #parts: Record<string, unknown>;

  static {
    for (const name of [...PARTS, "hasRegExpGroups"]) {
      Object.defineProperty(URLPattern.prototype, name, {
        enumerable: true,
        configurable: true,
        get(this: URLPattern): unknown {
          return URLPattern.#check(this).#parts[name];
        },
      });
    }
  }

  static #check(self: unknown): URLPattern {
    if (Object(self) === self && #parts in (self as object)) return self as URLPattern;
    throw codedError(TypeError, "ERR_INVALID_THIS", "Illegal invocation");
  }

  constructor(...args: unknown[]) {
    this.#args = args.map(toPlain);
    this.#parts = native.describePattern(this.#args);
  }

  test(...input: unknown[]): boolean {
    return native.testPattern(URLPattern.#check(this).#args, input.map(toPlain));
  }

  exec(...input: unknown[]): object | null {
    return native.execPattern(URLPattern.#check(this).#args, input.map(toPlain));
  }
}

labelClass(URLPattern, (pattern) => pick(pattern, ...([...PARTS, "hasRegExpGroups"] as (keyof URLPattern)[])));
