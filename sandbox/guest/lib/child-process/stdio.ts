// The `stdio` option of a child process. A file descriptor or a stream in it is the guest's own, so the guest copies.
import type { Readable, Writable } from "node:stream";
import { unsupported } from "./command.ts";

const { codes } = require("node/internal/errors") as {
  codes: { ERR_INVALID_ARG_VALUE: new (name: string, value: unknown) => Error };
};
/** Loaded only for a program that is given a file. */
const loadFs = (): typeof import("node:fs") => require("node:fs");

export type Stdio =
  | { type: "pipe" | "ignore"; input?: ArrayBufferView }
  | { type: "target"; target: number | Readable | Writable; input?: ArrayBufferView };

export function stdioStringToArray(stdio: string, channel?: string): string[] {
  if (!["ignore", "inherit", "overlapped", "pipe"].includes(stdio))
    throw new codes.ERR_INVALID_ARG_VALUE("stdio", stdio);
  return [stdio, stdio, stdio, ...(channel ? [channel] : [])];
}

function parseOne(value: unknown, fd: number): Stdio {
  if (value === null || value === undefined || value === "pipe" || value === "overlapped") return { type: "pipe" };
  if (value === "ignore") return { type: "ignore" };
  const target = value === "inherit" ? fd : value === process.stdin ? 0 : value;
  // A plugin's own stdin is empty.
  if (target === 0) return { type: "ignore" };
  if (typeof target === "number" || typeof (target as Readable).pipe === "function")
    return { type: "target", target: target as number | Readable };
  if (typeof (target as { fd?: unknown }).fd === "number") return parseOne((target as { fd: number }).fd, fd);
  throw new codes.ERR_INVALID_ARG_VALUE("stdio", value);
}

export function parseStdio(stdio: unknown): [Stdio, Stdio, Stdio] {
  const given = typeof stdio === "string" ? stdioStringToArray(stdio) : stdio || [];
  if (!Array.isArray(given)) throw new codes.ERR_INVALID_ARG_VALUE("stdio", stdio);
  if (given.includes("ipc") || given.slice(3).some((value) => (value ?? "ignore") !== "ignore")) {
    throw unsupported(
      'A program has only stdin, stdout and stderr, so there is no fork() or "ipc". Use spawn("node", [file]), and exchange lines of JSON.',
    );
  }
  return [parseOne(given[0], 0), parseOne(given[1], 1), parseOne(given[2], 2)];
}

/** Returns the stream that a running program's stdin is copied from, if there is one. */
export function openSource(stdio: Stdio): Readable | undefined {
  if (stdio.type !== "target") return undefined;
  const { target } = stdio;
  return typeof target === "number"
    ? loadFs().createReadStream("", { fd: target, autoClose: false })
    : (target as Readable);
}

/** Returns the whole stdin of a synchronous call. */
export function readInput(stdio: Stdio): Uint8Array | undefined {
  const { input } = stdio;
  if (input) return new Uint8Array(input.buffer, input.byteOffset, input.byteLength);
  if (stdio.type !== "target") return undefined;
  const fd = typeof stdio.target === "number" ? stdio.target : (stdio.target as { fd?: unknown }).fd;
  if (typeof fd === "number") return loadFs().readFileSync(fd);
  throw unsupported("A synchronous call can't read its stdin from a stream. Give it `input`, or use spawn().");
}

/** Returns the function that takes the output for a stream that is not a pipe. */
export function openSink(stdio: Stdio): (chunk: Buffer) => void {
  if (stdio.type !== "target") return () => {};
  const { target } = stdio;
  const stream = target === 1 ? process.stdout : target === 2 ? process.stderr : target;
  return (chunk) =>
    void (typeof stream === "number" ? loadFs().writeSync(stream, chunk) : (stream as Writable).write(chunk));
}
