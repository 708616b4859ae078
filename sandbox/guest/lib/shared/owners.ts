const FIRST_SWEEP = 16;

/**
 * Frees what the worker holds for objects that the plugin dropped unfinished. It looks for those that V8 has collected
 * each time that their number has doubled.
 */
export class Owners {
  /**
   * V8 keeps a WeakRef's target alive until the running code yields, so a loop would fill the memory with owners.
   * The target is therefore an empty token, which lives as long as its owner.
   */
  readonly #tokens = new WeakMap<object, object>();
  readonly #owners = new Map<number, WeakRef<object>>();
  readonly #free: (id: number) => void;
  #sweepAt = FIRST_SWEEP;

  constructor(free: (id: number) => void) {
    this.#free = free;
  }

  add(id: number, owner: object): void {
    if (this.#owners.size >= this.#sweepAt) this.#sweep();
    const token = {};
    this.#tokens.set(owner, token);
    this.#owners.set(id, new WeakRef(token));
  }

  delete(id: number): void {
    this.#owners.delete(id);
  }

  #sweep(): void {
    for (const [id, token] of this.#owners) if (!token.deref() && this.#owners.delete(id)) this.#free(id);
    this.#sweepAt = Math.max(FIRST_SWEEP, 2 * this.#owners.size);
  }
}
