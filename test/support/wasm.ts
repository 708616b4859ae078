// Small WebAssembly modules, written out as bytes. Each exports a function `run` and its `memory`.

const section = (id, ...bytes) => [id, bytes.length, ...bytes];
const name = (text) => [text.length, ...Buffer.from(text)];
const [I32, LOOP, END, BRANCH, CONST] = [0x7f, [0x03, 0x40], 0x0b, [0x0c, 0], 0x41];

/** `code` is the body of a function from one i32 to another. */
const assemble = (code, limits = [0, 1]) => [
  ...[0, 0x61, 0x73, 0x6d, 1, 0, 0, 0],
  ...section(1, 1, 0x60, 1, I32, 1, I32),
  ...section(3, 1, 0),
  ...section(5, 1, ...limits),
  ...section(7, 2, ...name("run"), 0, 0, ...name("memory"), 2, 0),
  ...section(10, 1, code.length + 2, 0, ...code, END),
];

export const WASM = {
  /** Reads the word at an address, and traps if that is out of bounds. */
  load: assemble([0x20, 0, 0x28, 2, 0]),
  spin: assemble([...LOOP, ...BRANCH, END, CONST, 0]),
  /** Waits, with no timeout, on a shared memory. */
  wait: assemble([CONST, 0, CONST, 0, 0x42, 0x7f, 0xfe, 1, 2, 0], [3, 1, 1]),
  /** Adds a page and fills it, for ever. */
  growAndFill: assemble([
    ...[...LOOP, CONST, 1, 0x40, 0, CONST, 16, 0x74],
    ...[CONST, 1, CONST, 0x80, 0x80, 4, 0xfc, 11, 0, ...BRANCH, END, CONST, 0],
  ]),
};

/** Code for the exports of a new instance. */
export const instantiating = (bytes) => `(await WebAssembly.instantiate(new Uint8Array([${bytes}]))).instance.exports`;
