type Undo = () => void | Promise<void>;

/** Owns registrations. Undoes them newest first, carries on past failures and reports them. */
export class Scope implements AsyncDisposable {
  readonly #undos = new Set<{ undo: Undo }>();
  #disposed = false;

  /** Takes ownership of `undo`. The handle runs it early; running it twice is harmless. */
  own(undo: Undo): Disposable {
    if (this.#disposed) {
      void undo();
      throw new Error("This capability has been unloaded, so it can register nothing more.");
    }
    const entry = { undo }; // A new object, so that disposing twice can't remove a later `own` of the same function.
    this.#undos.add(entry);
    return { [Symbol.dispose]: () => void (this.#undos.delete(entry) && undo()) };
  }

  /** Creates a scope that is disposed with this one, if not before. */
  child(): Scope {
    const child = new Scope();
    const entry = { undo: () => child[Symbol.asyncDispose]() };
    this.#undos.add(entry);
    child.own(() => void this.#undos.delete(entry));
    child.#disposed = this.#disposed; // A disposed parent would never undo what the child registered.
    return child;
  }

  /** Awaits only undos that return a promise, so that synchronous ones all run before any other code does. */
  async [Symbol.asyncDispose](): Promise<void> {
    this.#disposed = true;
    const failures: unknown[] = [];
    for (const entry of [...this.#undos].reverse()) {
      if (!this.#undos.delete(entry)) continue;
      try {
        const pending = entry.undo();
        if (pending) await pending;
      } catch (error) {
        failures.push(error);
      }
    }
    if (failures.length === 1) throw failures[0];
    if (failures.length > 1) throw new AggregateError(failures, "Several clean-ups failed.");
  }
}
