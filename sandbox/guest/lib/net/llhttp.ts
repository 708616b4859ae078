import { Buffer } from "node:buffer";

/** Node's types don't declare these. */
declare const WebAssembly: {
  Module: new (bytes: Uint8Array) => object;
  Instance: new (
    module: object,
    imports: object,
  ) => { exports: Record<Name, Exported> & { memory: { buffer: ArrayBuffer } } };
};

type Exported = (...args: number[]) => number;

type Name =
  | "malloc"
  | "free"
  | `llhttp_${"alloc" | "free" | "execute" | "finish" | "errno_name"}`
  | `llhttp_get_${"type" | "method" | "http_major" | "http_minor" | "error_pos" | "error_reason"}`;

export type Llhttp = Record<Name, Exported> & {
  [leniency: `llhttp_set_lenient_${string}`]: Exported | undefined;
  /** Part of llhttp's memory. Use it at once, since the memory moves when it grows. */
  view(at: number, length: number): Buffer;
  readText(at: number): string;
};

/** `callbacks` are the functions that llhttp imports, by name. */
export function createLlhttp(callbacks: Record<string, (...args: never[]) => number>): Llhttp {
  const module = new WebAssembly.Module(require("undici/lib/llhttp/llhttp-wasm.js"));
  const { exports } = new WebAssembly.Instance(module, { env: callbacks });
  const { memory } = exports;
  return {
    ...exports,
    view: (at, length) => Buffer.from(memory.buffer, at, length),
    readText(at) {
      const rest = Buffer.from(memory.buffer, at);
      return rest.toString("latin1", 0, rest.indexOf(0));
    },
  };
}
