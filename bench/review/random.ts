import { hash } from "node:crypto";

const MODULUS = 2 ** 31 - 1;

/** Lehmer's generator. Each use takes a seed of its own, so that adding one case leaves the others as they were. */
export class Random {
  #state: number;

  constructor(...seed: (string | number)[]) {
    this.#state = (hash("sha256", JSON.stringify(seed), "buffer").readUInt32BE() % (MODULUS - 1)) + 1;
  }

  /** Includes both ends. */
  integer(min: number, max: number): number {
    this.#state = (this.#state * 48_271) % MODULUS;
    return min + (this.#state % (max - min + 1));
  }

  pick<T>(items: readonly T[]): T {
    return items[this.integer(0, items.length - 1)] as T;
  }

  shuffle<T>(items: readonly T[]): T[] {
    const keyed = items.map((item) => ({ item, key: this.integer(0, MODULUS - 1) }));
    return keyed.sort((a, b) => a.key - b.key).map(({ item }) => item);
  }

  words(count: number): string {
    return times(count, () => this.pick(WORDS)).join(" ");
  }
}

export const times = <T>(count: number, create: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => create(index));

export const WORDS =
  "cache parser retry socket queue index token deploy schema worker render login budget mirror".split(" ");
export const PEOPLE = ["Ada", "Bo", "Chidi", "Dörte", "Emi"];
