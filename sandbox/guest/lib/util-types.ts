import { getTag } from "./shared/tags.ts";

const hasTag =
  (...tags: string[]) =>
  (value: unknown): boolean =>
    Object(value) === value && tags.includes(getTag(value));

/** Each tag has a check that is named after it, such as `isDate`. */
const TAGS = [
  ...["ArrayBuffer", "SharedArrayBuffer", "DataView", "Date", "Promise", "RegExp", "Map", "Set", "WeakMap", "WeakSet"],
  ...["Int8Array", "Int16Array", "Int32Array", "Uint8Array", "Uint8ClampedArray", "Uint16Array", "Uint32Array"],
  ...["Float16Array", "Float32Array", "Float64Array", "BigInt64Array", "BigUint64Array"],
];
const BOXED_TAGS = ["Boolean", "Number", "String", "BigInt", "Symbol"];

export default {
  ...Object.fromEntries(TAGS.map((tag) => [`is${tag}`, hasTag(tag)])),
  ...Object.fromEntries(BOXED_TAGS.map((tag) => [`is${tag}Object`, hasTag(tag)])),
  isBoxedPrimitive: hasTag(...BOXED_TAGS),
  isArrayBufferView: (value: unknown): boolean => ArrayBuffer.isView(value),
  isTypedArray: (value: unknown): boolean => ArrayBuffer.isView(value) && !(value instanceof DataView),
  isNativeError: (value: unknown): boolean => Error.isError(value),
  isAnyArrayBuffer: hasTag("ArrayBuffer"),
  isArgumentsObject: hasTag("Arguments"),
  isAsyncFunction: hasTag("AsyncFunction", "AsyncGeneratorFunction"),
  isGeneratorFunction: hasTag("GeneratorFunction", "AsyncGeneratorFunction"),
  isGeneratorObject: hasTag("Generator", "AsyncGenerator"),
  isMapIterator: hasTag("Map Iterator"),
  isSetIterator: hasTag("Set Iterator"),
};
