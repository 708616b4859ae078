export const INSPECT: unique symbol = Symbol.for("nodejs.util.inspect.custom");

export type Inspect = (value: unknown, options: object) => string;

/** Names a class for `Object.prototype.toString`. With `shown`, `console.log` prints that in place of its fields. */
export function brand<T extends object>(Class: { name: string; prototype: T }, shown?: (self: T) => unknown): void {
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
