/** The base class of Headers and FormData, which builds `keys`, `values` and `forEach` on their `entries`. */
export abstract class Pairs<Value> {
  abstract entries(): Generator<[string, Value]>;

  keys(): Iterator<string> {
    return this.entries().map(([name]) => name);
  }

  values(): Iterator<Value> {
    return this.entries().map(([, value]) => value);
  }

  forEach(visit: (value: Value, name: string, pairs: this) => void, self?: unknown): void {
    for (const [name, value] of this) visit.call(self, value, name, this);
  }

  [Symbol.iterator](): Generator<[string, Value]> {
    return this.entries();
  }
}
