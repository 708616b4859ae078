// Random bytes, for the guest's crypto. They need no permission, and a replay gives the same ones again.
import { randomBytes } from "node:crypto";
import type { Handler } from "../handler.ts";
import type { EffectKind } from "../kind.ts";
import { toBytes } from "../recording.ts";
import { count } from "../schema.ts";

const OPERATIONS = {
  /** Replies with that many bytes as its payload. */
  random: { fields: { bytes: (value: unknown): value is number => count(value) && value <= 65_536 } },
};

const fresh: Handler<number, Uint8Array> = async (bytes) => randomBytes(bytes);

export const random: EffectKind<typeof OPERATIONS, object, object, number, Uint8Array> = {
  operations: OPERATIONS,
  performer: "host",
  permissions: {},
  exampleFields: {},
  guard: (_call, handler) => async (effect, context) => ({ payload: await handler(effect.bytes, context) }),
  live: (run) => async (bytes) => run.randomBytes(bytes),
  example: () => fresh,
  trial: () => fresh,
  whileLoading: fresh,
  record: (handler, recorder) => async (size, context) => {
    const bytes = await handler(size, context);
    if (recorder.fits(size)) recorder.recording.random.push({ base64: Buffer.from(bytes).toString("base64") });
    return bytes;
  },
  replay({ record }) {
    let left = Buffer.concat(record.random.map(toBytes));
    return async (size) => {
      const recorded = left.subarray(0, size);
      left = left.subarray(size);
      return Buffer.concat([recorded, randomBytes(size - recorded.length)]);
    };
  },
};
