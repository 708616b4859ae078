// The histograms of node:perf_hooks. Node's are native and round their values. These count each value as it is.

export class Histogram {
  readonly #counts = new Map<number, number>();
  #lastDeltaAt: number | undefined;
  readonly exceeds = 0;

  record(value: number | bigint): void {
    this.#counts.set(Number(value), (this.#counts.get(Number(value)) ?? 0) + 1);
  }

  recordDelta(): void {
    const now = Date.now();
    if (this.#lastDeltaAt !== undefined) this.record((now - this.#lastDeltaAt) * 1e6);
    this.#lastDeltaAt = now;
  }

  add(other: Histogram): void {
    for (const [value, count] of other.#counts) this.#counts.set(value, (this.#counts.get(value) ?? 0) + count);
  }

  reset(): void {
    this.#counts.clear();
  }

  #sum(term: (value: number) => number): number {
    return this.#counts.entries().reduce((sum, [value, count]) => sum + term(value) * count, 0);
  }

  get count(): number {
    return this.#sum(() => 1);
  }

  get min(): number {
    return this.#counts.keys().reduce((least, value) => Math.min(least, value), 2 ** 63);
  }

  get max(): number {
    return this.percentile(100);
  }

  get mean(): number {
    return this.#sum((value) => value) / this.count;
  }

  get stddev(): number {
    const { mean } = this;
    return Math.sqrt(this.#sum((value) => (value - mean) ** 2) / this.count);
  }

  percentile(percent: number): number {
    let left = Math.round((this.count * percent) / 100);
    for (const [value, count] of [...this.#counts].sort(([a], [b]) => a - b)) {
      left -= count;
      if (left <= 0) return value;
    }
    return 0;
  }

  get percentiles(): Map<number, number> {
    return new Map([0, 50, 75, 87.5, 100].map((percent) => [percent, this.percentile(percent)]));
  }

  toJSON(): object {
    const { count, min, max, mean, exceeds, stddev } = this;
    return { count, min, max, mean, exceeds, stddev, percentiles: Object.fromEntries(this.percentiles) };
  }
}

export const createHistogram = (): Histogram => new Histogram();
export const isHistogram = (value: unknown): boolean => value instanceof Histogram;
