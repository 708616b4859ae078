// KeyObject and CryptoKey. Each holds its own bytes, so it can live in a module's variables for as long as it likes.
import type { CryptoKeyData, KeyData } from "../../../worker/native/crypto/wire.ts";
import { codedError, invalidType, invalidValue } from "../shared/errors.ts";
import { labelClass, pick } from "../shared/inspectable.ts";
import { builders, DATA, useMember, withData } from "./values.ts";

export const illegalConstructor = (): Error => codedError(TypeError, "ERR_ILLEGAL_CONSTRUCTOR", "Illegal constructor");

/** Makes a class look as Web IDL defines it: its members are enumerable, and it has a tag. */
export function defineInterface<T extends object>(
  Class: { name: string; prototype: T },
  shown?: (self: T) => unknown,
): void {
  for (const name of Object.getOwnPropertyNames(Class.prototype)) {
    if (name !== "constructor") Object.defineProperty(Class.prototype, name, { enumerable: true });
  }
  labelClass(Class, shown);
}

export class KeyObject {
  declare readonly [DATA]: KeyData;

  constructor(type: unknown, handle: unknown) {
    if (type !== "secret" && type !== "public" && type !== "private") throw invalidValue("type", type);
    throw invalidType("handle", "of type object", handle);
  }

  static from(key: unknown): KeyObject {
    if (!(key instanceof CryptoKey)) throw invalidType("key", "an instance of CryptoKey", key);
    return buildKeyObject(key[DATA].key);
  }

  get type(): string {
    return this[DATA].type;
  }

  equals(other: unknown): unknown {
    return useMember(this[DATA], "equals", other);
  }

  export(options?: unknown): unknown {
    return useMember(this[DATA], "export", options);
  }

  toCryptoKey(...args: unknown[]): unknown {
    return useMember(this[DATA], "toCryptoKey", ...args);
  }
}
labelClass(KeyObject);

class SecretKeyObject extends KeyObject {
  get symmetricKeySize(): number {
    return this[DATA].bytes.length;
  }
}

class AsymmetricKeyObject extends KeyObject {
  get asymmetricKeyType(): unknown {
    return useMember(this[DATA], "asymmetricKeyType");
  }

  get asymmetricKeyDetails(): unknown {
    return useMember(this[DATA], "asymmetricKeyDetails");
  }
}

class PublicKeyObject extends AsymmetricKeyObject {}
class PrivateKeyObject extends AsymmetricKeyObject {}

const KEY_CLASSES = { secret: SecretKeyObject, public: PublicKeyObject, private: PrivateKeyObject };

const buildKeyObject = (data: KeyData): KeyObject => withData(Object.create(KEY_CLASSES[data.type].prototype), data);

/** A CryptoKey's own copies of its algorithm and usages. The plugin may change these, to no effect. */
const shownFields = new WeakMap<object, { algorithm: object; usages: string[] }>();

function getShown(key: CryptoKey): { algorithm: object; usages: string[] } {
  const shown = shownFields.get(key);
  if (!shown) throw codedError(TypeError, "ERR_INVALID_THIS", 'Value of "this" must be of type CryptoKey');
  return shown;
}

export class CryptoKey {
  declare readonly [DATA]: CryptoKeyData;

  constructor() {
    throw illegalConstructor();
  }

  get type(): string {
    getShown(this);
    return this[DATA].key.type;
  }

  get extractable(): boolean {
    getShown(this);
    return this[DATA].extractable;
  }

  get algorithm(): object {
    return getShown(this).algorithm;
  }

  get usages(): string[] {
    return getShown(this).usages;
  }
}
defineInterface(CryptoKey, (key) => pick(key, "type", "extractable", "algorithm", "usages"));

const copyField = (value: unknown): unknown =>
  value instanceof Uint8Array ? value.slice() : typeof value === "object" ? { ...value } : value;

builders.KeyObject = buildKeyObject;
builders.CryptoKey = (data) => {
  const key = withData(Object.create(CryptoKey.prototype), data);
  const algorithm = Object.fromEntries(Object.entries(data.algorithm).map(([name, value]) => [name, copyField(value)]));
  shownFields.set(key, { algorithm, usages: [...data.usages] });
  return key;
};
