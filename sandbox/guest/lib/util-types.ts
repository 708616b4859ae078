import { tagOf } from "./shared/tags.ts";

const tagged =
  (...tags: string[]) =>
  (value: unknown): boolean =>
    Object(value) === value && tags.includes(tagOf(value));

export const isArrayBufferView = (value: unknown): boolean => ArrayBuffer.isView(value);
export const isTypedArray = (value: unknown): boolean => ArrayBuffer.isView(value) && !(value instanceof DataView);
export const isNativeError = (value: unknown): boolean => Error.isError(value);
export const isAnyArrayBuffer = tagged("ArrayBuffer");
export const isArgumentsObject = tagged("Arguments");
export const isAsyncFunction = tagged("AsyncFunction", "AsyncGeneratorFunction");
export const isGeneratorFunction = tagged("GeneratorFunction", "AsyncGeneratorFunction");
export const isGeneratorObject = tagged("Generator", "AsyncGenerator");
export const isBoxedPrimitive = tagged("Boolean", "Number", "String", "BigInt", "Symbol");
export const isMapIterator = tagged("Map Iterator");
export const isSetIterator = tagged("Set Iterator");
export const isBooleanObject = tagged("Boolean");
export const isNumberObject = tagged("Number");
export const isStringObject = tagged("String");
export const isBigIntObject = tagged("BigInt");
export const isSymbolObject = tagged("Symbol");
export const isArrayBuffer = tagged("ArrayBuffer");
export const isSharedArrayBuffer = tagged("SharedArrayBuffer");
export const isDataView = tagged("DataView");
export const isDate = tagged("Date");
export const isMap = tagged("Map");
export const isPromise = tagged("Promise");
export const isRegExp = tagged("RegExp");
export const isSet = tagged("Set");
export const isWeakMap = tagged("WeakMap");
export const isWeakSet = tagged("WeakSet");
export const isInt8Array = tagged("Int8Array");
export const isInt16Array = tagged("Int16Array");
export const isInt32Array = tagged("Int32Array");
export const isUint8Array = tagged("Uint8Array");
export const isUint8ClampedArray = tagged("Uint8ClampedArray");
export const isUint16Array = tagged("Uint16Array");
export const isUint32Array = tagged("Uint32Array");
export const isFloat32Array = tagged("Float32Array");
export const isFloat64Array = tagged("Float64Array");
export const isBigInt64Array = tagged("BigInt64Array");
export const isBigUint64Array = tagged("BigUint64Array");
export const isFloat16Array = tagged("Float16Array");
