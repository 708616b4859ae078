// Randomness, for the guest's crypto. It needs no permission, and a replay gives the same again.
import { randomBytes } from "node:crypto";
import type { Handler } from "../handler.ts";
import type { EffectKind } from "../kind.ts";
import { toBytes } from "../recording.ts";
import { count, type EffectOf, text } from "../schema.ts";

const OPERATIONS = {
  /** Replies with that many bytes as its payload. */
  random: { fields: { bytes: (value: unknown): value is number => count(value) && value <= 65_536 } },
  /**
   * Reports a result that the worker made from randomness of its own, such as a key pair or a signature. `label` is a
   * digest of what it was made from. Replies with the result that the original run had for that label, if any.
   */
  "random.keep": {
    fields: { label: (value: unknown): value is string => text(value) && /^[\w-]{43}$/.test(value), result: text },
  },
};

const fresh: Handler<EffectOf<typeof OPERATIONS>> = async (effect) =>
  effect.op === "random" ? { payload: randomBytes(effect.bytes) } : {};

const toKey = (label: string): string => `make the random result ${label}`;

export const random: EffectKind<typeof OPERATIONS> = {
  operations: OPERATIONS,
  performer: "host",
  permissions: {},
  exampleFields: {},
  guard: (_call, handler) => handler,
  live: (run) => async (effect) =>
    effect.op === "random"
      ? { payload: run.randomBytes(effect.bytes) }
      : { value: run.keepRandom(effect.label, effect.result) },
  example: () => fresh,
  trial: () => fresh,
  whileLoading: fresh,
  record: (handler, recorder) => async (effect, context) => {
    const reply = await handler(effect, context);
    if (effect.op === "random") {
      const bytes = Buffer.from(reply.payload ?? "");
      if (recorder.fits(bytes.length)) recorder.recording.random.push({ base64: bytes.toString("base64") });
    } else {
      const [asked, value] = [toKey(effect.label), String(reply.value ?? effect.result)];
      if (recorder.fits(asked.length + value.length)) recorder.recording.answers.push({ asked, value });
    }
    return reply;
  },
  replay({ record, replies, options }) {
    let left = Buffer.concat(options.isRandom ? [] : record.random.map(toBytes));
    const given = new Map<string, number>();
    return async (effect) => {
      // Each result is given once: a call that makes one more key than the original must not get the same key twice.
      if (effect.op === "random.keep") {
        const index = given.get(effect.label) ?? 0;
        given.set(effect.label, index + 1);
        return options.isRandom ? {} : { value: replies.get(toKey(effect.label))?.[index]?.value as string };
      }
      const recorded = left.subarray(0, effect.bytes);
      left = left.subarray(effect.bytes);
      return { payload: Buffer.concat([recorded, randomBytes(effect.bytes - recorded.length)]) };
    };
  },
};
