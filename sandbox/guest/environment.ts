import type { Environment } from "../protocol.ts";

// A job's clock and `Math.random` come from its Environment, so that an example can fix them and a replay can repeat them.

const MAX_READINGS = 200;
const RealDate = Date;
const realNow = Date.now;
const { imul } = Math;

let offsetMs = 0;
let script: [number, number][] = [];
let readings: [number, number][] = [];
const state = new Int32Array(4);
/** The job's seed, until its first random number. Most jobs need none. */
let unusedSeed: number | undefined;

/** Real time, for timers. */
export const elapsedMs = (): number => realNow();

function now(): number {
  const next = script[0];
  if (next) {
    offsetMs = next[0] - realNow();
    if (--next[1] <= 0) script.shift();
  }
  const time = next ? next[0] : realNow() + offsetMs;
  const last = readings[readings.length - 1];
  if (last?.[0] === time) last[1]++;
  else if (readings.length < MAX_READINGS) readings.push([time, 1]);
  return time;
}

/** sfc32. Like V8's own generator, it is not for cryptography. */
function next32(): number {
  const [a, b, c, counter] = [state[0] ?? 0, state[1] ?? 0, state[2] ?? 0, state[3] ?? 0];
  const sum = (a + b + counter) | 0;
  state[0] = b ^ (b >>> 9);
  state[1] = imul(c, 9);
  state[2] = ((c << 21) | (c >>> 11)) + sum;
  state[3] = counter + 1;
  return sum >>> 0;
}

function sow(seed: number): void {
  unusedSeed = undefined;
  state.set([0, seed, seed / 2 ** 32, 1]);
  for (let round = 0; round < 12; round++) next32();
}

const random = (): number => {
  if (unusedSeed !== undefined) sow(unusedSeed);
  return ((next32() >>> 5) * 2 ** 26 + (next32() >>> 6)) / 2 ** 53;
};

export function enterEnvironment({ seed, now: startsAt, clock = [] }: Environment): void {
  offsetMs = startsAt === undefined ? 0 : new RealDate(startsAt).getTime() - realNow();
  script = clock;
  readings = [];
  unusedSeed = seed;
}

/** The times that this job has read, each as [time, how many times in a row]. */
export const clockReadings = (): [number, number][] => readings;

/** Given no date, a formatter would read the real clock. */
function formatWithJobClock(): void {
  const { prototype } = Intl.DateTimeFormat;
  const { formatToParts } = prototype;
  const formatterOf = Object.getOwnPropertyDescriptor(prototype, "format")?.get;
  prototype.formatToParts = function (date = now()) {
    return formatToParts.call(this, date);
  };
  Object.defineProperty(prototype, "format", {
    get(): (date?: Date | number) => string {
      const format = formatterOf?.call(this);
      return (date = now()) => format(date);
    },
  });
}

export function installEnvironment(): void {
  formatWithJobClock();
  Math.random = random;
  RealDate.now = now;
  function GuestDate(...args: unknown[]): unknown {
    if (!new.target) return new RealDate(now()).toString();
    return Reflect.construct(RealDate, args.length > 0 ? args : [now()], new.target);
  }
  Object.defineProperties(GuestDate, Object.getOwnPropertyDescriptors(RealDate));
  RealDate.prototype.constructor = GuestDate;
  globalThis.Date = GuestDate as unknown as DateConstructor;
}
