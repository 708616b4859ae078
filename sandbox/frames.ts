import { MB } from "../base/bytes.ts";
import { MAX } from "./limits.ts";
import type { Frame, Payload } from "./protocol.ts";

// A frame on the wire: kind, payload type, id, `interruptMs`, two lengths, then the JSON and the payload.
export const HEADER_BYTES = 18;
export const MAX_JSON_BYTES: number = MAX.inputBytes + MB;
export const MAX_PAYLOAD_BYTES: number = MAX.fileBytes;

const NONE = 0;
const TEXT = 1;
const BYTES = 2;

export const byteSize = (payload: Payload | undefined): number =>
  typeof payload === "string" ? Buffer.byteLength(payload) : (payload?.byteLength ?? 0);

/** Bytes are viewed, not copied. */
export const toBuffer = (payload: Payload): Buffer =>
  typeof payload === "string" ? Buffer.from(payload) : Buffer.from(payload.buffer, payload.byteOffset, payload.length);

/** With `omitsPayload`, the caller must send the payload right after the result. */
export function encode({ kind, id, json, payload, interruptMs = 0 }: Frame, omitsPayload = false): Buffer {
  const jsonBytes = Buffer.byteLength(json);
  const payloadBytes = byteSize(payload);
  const frame = Buffer.allocUnsafe(HEADER_BYTES + jsonBytes + (omitsPayload ? 0 : payloadBytes));
  frame[0] = kind;
  frame[1] = payload === undefined ? NONE : typeof payload === "string" ? TEXT : BYTES;
  frame.writeUInt32LE(id >>> 0, 2);
  frame.writeUInt32LE(Math.ceil(interruptMs), 6);
  frame.writeUInt32LE(jsonBytes, 10);
  frame.writeUInt32LE(payloadBytes, 14);
  frame.write(json, HEADER_BYTES);
  if (omitsPayload) return frame;
  if (typeof payload === "string") frame.write(payload, HEADER_BYTES + jsonBytes);
  else if (payload) frame.set(payload, HEADER_BYTES + jsonBytes);
  return frame;
}

export const frameBytes = (header: Buffer): number => HEADER_BYTES + header.readUInt32LE(10) + header.readUInt32LE(14);

export const binaryPayloadBytes = (header: Buffer): number => (header[1] === BYTES ? header.readUInt32LE(14) : 0);

export function decode(frame: Buffer): Frame {
  const payloadAt = HEADER_BYTES + frame.readUInt32LE(10);
  const body = frame.subarray(payloadAt);
  return {
    kind: frame.readUInt8(0),
    id: frame.readUInt32LE(2),
    interruptMs: frame.readUInt32LE(6),
    json: frame.toString("utf8", HEADER_BYTES, payloadAt),
    payload: frame[1] === TEXT ? body.toString() : frame[1] === BYTES ? body : undefined,
  };
}
