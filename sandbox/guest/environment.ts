import { type ClockReading, type Environment, MAX_CLOCK_READINGS } from "../protocol.ts";

// A job's clock and `Math.random` come from its Environment, so that examples can fix them and replays repeat them.

export const RealDate: DateConstructor = Date;
const { imul } = Math;

let offsetMs = 0;
/** Recorded readings that the clock still has to repeat, during a replay. */
let replayedReadings: ClockReading[] = [];
let readings: ClockReading[] = [];
const state = new Int32Array(4);
/** The job's seed, until its first `Math.random()`. Seeding waits until then, because most jobs never call it. */
let unusedSeed: number | undefined;

/** Timers use the real time, not the job's clock. */
export const realNow = Date.now;

function now(): number {
  const next = replayedReadings[0];
  if (next) {
    offsetMs = next[0] - realNow();
    if (--next[1] <= 0) replayedReadings.shift();
  }
  const time = next ? next[0] : realNow() + offsetMs;
  const last = readings[readings.length - 1];
  if (last?.[0] === time) last[1]++;
  else if (readings.length < MAX_CLOCK_READINGS) readings.push([time, 1]);
  return time;
}

/** One step of the sfc32 generator. Like V8's own generator, it is not for cryptography. */
function next32(): number {
  const [a, b, c, counter] = [state[0] ?? 0, state[1] ?? 0, state[2] ?? 0, state[3] ?? 0];
  const sum = (a + b + counter) | 0;
  state[0] = b ^ (b >>> 9);
  state[1] = imul(c, 9);
  state[2] = ((c << 21) | (c >>> 11)) + sum;
  state[3] = counter + 1;
  return sum >>> 0;
}

function seedGenerator(seed: number): void {
  unusedSeed = undefined;
  state.set([0, seed, seed / 2 ** 32, 1]);
  for (let round = 0; round < 12; round++) next32();
}

const random = (): number => {
  if (unusedSeed !== undefined) seedGenerator(unusedSeed);
  return ((next32() >>> 5) * 2 ** 26 + (next32() >>> 6)) / 2 ** 53;
};

export function enterEnvironment({ seed, now: startsAt, clock = [] }: Environment): void {
  offsetMs = startsAt === undefined ? 0 : new RealDate(startsAt).getTime() - realNow();
  replayedReadings = clock;
  readings = [];
  unusedSeed = seed;
}

export const clockReadings = (): ClockReading[] => readings;

/** Patches Intl's date formatters, which would read the real clock when they are given no date. */
function formatWithJobClock(): void {
  const { prototype } = Intl.DateTimeFormat;
  const { formatToParts } = prototype;
  const getFormat = Object.getOwnPropertyDescriptor(prototype, "format")?.get;
  prototype.formatToParts = function (date = now()) {
    return formatToParts.call(this, date);
  };
  Object.defineProperty(prototype, "format", {
    get(): (date?: Date | number) => string {
      const format = getFormat?.call(this);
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
