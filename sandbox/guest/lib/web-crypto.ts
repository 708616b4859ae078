// The global `crypto`. Node's own Web Crypto does the work, in the worker.
import {
  defineInterface,
  fillRandom,
  fromNative,
  illegalConstructor,
  native,
  randomUUID,
  toArguments,
} from "./crypto-core.ts";
import { toBytes } from "./shared/bytes.ts";
import { codedError } from "./shared/errors.ts";
import { getTag } from "./shared/tags.ts";

export { CryptoKey } from "./crypto-core.ts";

const MAX_RANDOM_BYTES = 65_536;

/** Each method, and how many arguments it needs. */
const SUBTLE_METHODS = {
  ...{ encrypt: 3, decrypt: 3, sign: 3, verify: 4, digest: 2, generateKey: 3, deriveKey: 5, deriveBits: 2 },
  ...{ importKey: 5, exportKey: 2, wrapKey: 4, unwrapKey: 7, getPublicKey: 2 },
  ...{ encapsulateBits: 2, encapsulateKey: 5, decapsulateBits: 3, decapsulateKey: 6 },
};

export class SubtleCrypto {
  constructor() {
    throw illegalConstructor();
  }

  static supports(...args: unknown[]): unknown {
    return native.supports(toArguments(args));
  }
}

for (const [name, length] of Object.entries(SUBTLE_METHODS)) {
  async function method(...args: unknown[]): Promise<unknown> {
    return fromNative(await native.subtle(name, toArguments(args)));
  }
  Object.defineProperties(method, { name: { value: name }, length: { value: length } });
  Object.assign(SubtleCrypto.prototype, { [name]: method });
}
defineInterface(SubtleCrypto);

export class Crypto {
  constructor() {
    throw illegalConstructor();
  }

  get subtle(): SubtleCrypto {
    return subtle;
  }

  getRandomValues(...args: unknown[]): unknown {
    if (args.length === 0) {
      const message = "Failed to execute 'getRandomValues' on 'Crypto': 1 argument required, but only 0 present.";
      throw codedError(TypeError, "ERR_MISSING_ARGS", message);
    }
    const [array] = args;
    if (!ArrayBuffer.isView(array) || !/int/i.test(getTag(array))) {
      throw new DOMException("The data argument must be an integer-type TypedArray", "TypeMismatchError");
    }
    if (array.byteLength > MAX_RANDOM_BYTES) {
      throw new DOMException("The requested length exceeds 65,536 bytes", "QuotaExceededError");
    }
    fillRandom(toBytes(array));
    return array;
  }

  randomUUID(): string {
    return randomUUID();
  }
}
defineInterface(Crypto);

const subtle: SubtleCrypto = Object.create(SubtleCrypto.prototype);
export const crypto: Crypto = Object.create(Crypto.prototype);
