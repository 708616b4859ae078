// The checks behind `util.types`. V8 knows an object's kind, and JavaScript can learn it only by calling a method that
// throws for any other kind. Throwing is slow, so that is tried only on an object that looks right.
import { getTag } from "../../shared/tags.ts";

type Check = (value: unknown) => boolean;

function checkBrand(Kind: { prototype: object }, member: string): Check {
  const { get, value: method = get } = Object.getOwnPropertyDescriptor(Kind.prototype, member) ?? {};
  return (value) => {
    if (typeof value !== "object" || !Object.prototype.isPrototypeOf.call(Kind.prototype, value as object))
      return false;
    try {
      method.call(value);
      return true;
    } catch {
      return false;
    }
  };
}

const checkTag =
  (...tags: string[]): Check =>
  (value) =>
    Object(value) === value && tags.includes(getTag(value));

/** For the kinds that a guest can't create, or can't tell from other objects. */
const never: Check = () => false;

export const isArrayBuffer: Check = checkBrand(ArrayBuffer, "byteLength");
export const isSharedArrayBuffer: Check = checkBrand(SharedArrayBuffer, "byteLength");
export const isAnyArrayBuffer: Check = (value) => isArrayBuffer(value) || isSharedArrayBuffer(value);
export const isDate: Check = checkBrand(Date, "getTime");
export const isRegExp: Check = checkBrand(RegExp, "source");
export const isMap: Check = checkBrand(Map, "has");
export const isSet: Check = checkBrand(Set, "has");
export const isWeakMap: Check = checkBrand(WeakMap, "has");
export const isWeakSet: Check = checkBrand(WeakSet, "has");
export const isBigIntObject: Check = checkBrand(BigInt, "valueOf");
export const isBooleanObject: Check = checkBrand(Boolean, "valueOf");
export const isNumberObject: Check = checkBrand(Number, "valueOf");
export const isStringObject: Check = checkBrand(String, "valueOf");
export const isSymbolObject: Check = checkBrand(Symbol, "valueOf");
export const isBoxedPrimitive: Check = (value) =>
  [isNumberObject, isStringObject, isBooleanObject, isBigIntObject, isSymbolObject].some((check) => check(value));

export const isNativeError: Check = (value) => Error.isError(value);
export const isPromise: Check = (value) => value instanceof Promise;
export const isArgumentsObject: Check = (value) =>
  getTag(value) === "Arguments" && !(Symbol.toStringTag in Object(value));
export const isAsyncFunction: Check = checkTag("AsyncFunction", "AsyncGeneratorFunction");
export const isGeneratorFunction: Check = checkTag("GeneratorFunction", "AsyncGeneratorFunction");
export const isGeneratorObject: Check = checkTag("Generator", "AsyncGenerator");
export const isMapIterator: Check = checkTag("Map Iterator");
export const isSetIterator: Check = checkTag("Set Iterator");
export const isModuleNamespaceObject: Check = checkTag("Module");
export { never as isExternal, never as isProxy };
