export const INSPECT: unique symbol = Symbol.for("nodejs.util.inspect.custom");

export type Inspect = (value: unknown, options: object) => string;

/** Sets a class's `Symbol.toStringTag`. If `shown` is given, `console.log` prints its result in place of the fields. */
export function labelClass<T extends object>(
  Class: { name: string; prototype: T },
  shown?: (self: T) => unknown,
): void {
  Object.defineProperty(Class.prototype, Symbol.toStringTag, { value: Class.name, configurable: true });
  if (!shown) return;
  Object.defineProperty(Class.prototype, INSPECT, {
    configurable: true,
    writable: true,
    value(this: T, _depth: number, options: object, inspect: Inspect): string {
      return `${Class.name} ${inspect(shown(this), options)}`;
    },
  });
}

export const pick = <T>(self: T, ...keys: (keyof T)[]): object =>
  Object.fromEntries(keys.map((key) => [key, self[key]]));
