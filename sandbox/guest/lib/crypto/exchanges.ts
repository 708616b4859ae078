// Diffie-Hellman, with primes and with elliptic curves.
import { call, fromNative, keepRandom, native, toArguments } from "../crypto-core.ts";
import { callable } from "./callable.ts";
import { NativeObject } from "./native-object.ts";

const OBJECT = Symbol("object");
const HAS_PRIVATE_KEY = Symbol("hasPrivateKey");

/** Passes random bytes through the host. `input` is all that they depend on. */
function keep(fresh: unknown, ...input: unknown[]): Buffer {
  const label = call("hash", "sha256", JSON.stringify(input), "base64url") as string;
  return Buffer.from(keepRandom(label, new Uint8Array(fresh as Buffer)));
}

class Exchange {
  readonly [OBJECT]: NativeObject;

  constructor(object: NativeObject) {
    this[OBJECT] = object;
  }

  computeSecret(...args: unknown[]): unknown {
    return this[OBJECT].query("computeSecret", ...args);
  }

  getPrivateKey(...args: unknown[]): unknown {
    return this[OBJECT].query("getPrivateKey", ...args);
  }

  getPublicKey(...args: unknown[]): unknown {
    return this[OBJECT].query("getPublicKey", ...args);
  }
}

/** Makes a random private key, and sets it, so that the object has the same one if it is rebuilt or replayed. */
function generatePrivateKey(object: NativeObject, ...parameters: unknown[]): void {
  object.query("generateKeys");
  object.change("setPrivateKey", keep(object.query("getPrivateKey"), "generateKeys", ...parameters));
}

export const ECDH = callable(
  class ECDH extends Exchange {
    readonly #curve: unknown;

    constructor(curve: unknown) {
      super(new NativeObject("createECDH", curve).check());
      this.#curve = curve;
    }

    static convertKey(...args: unknown[]): unknown {
      return fromNative(native.convertKey(toArguments(args)));
    }

    generateKeys(encoding?: unknown, format?: unknown): unknown {
      generatePrivateKey(this[OBJECT], this.#curve);
      return this.getPublicKey(encoding, format);
    }

    setPrivateKey(...args: unknown[]): this {
      this[OBJECT].change("setPrivateKey", ...args);
      return this;
    }

    setPublicKey(...args: unknown[]): this {
      this[OBJECT].change("setPublicKey", ...args);
      return this;
    }
  },
);

class PrimeExchange extends Exchange {
  readonly verifyError: unknown;
  [HAS_PRIVATE_KEY] = false;

  constructor(...args: unknown[]) {
    super(new NativeObject("createDiffieHellman", ...args));
    this.verifyError = this[OBJECT].query("verifyError");
  }

  generateKeys(encoding?: unknown): unknown {
    if (!this[HAS_PRIVATE_KEY]) generatePrivateKey(this[OBJECT], this.getPrime("hex"), this.getGenerator("hex"));
    this[HAS_PRIVATE_KEY] = true;
    return this[OBJECT].change("generateKeys", encoding);
  }

  getPrime(encoding?: unknown): unknown {
    return this[OBJECT].query("getPrime", encoding);
  }

  getGenerator(encoding?: unknown): unknown {
    return this[OBJECT].query("getGenerator", encoding);
  }
}

function readParameters(creator: string, args: unknown[]): [prime: unknown, generator: unknown] {
  const object = new NativeObject(creator, ...args);
  return [object.query("getPrime"), object.end("getGenerator")];
}

function generateParameters(args: unknown[]): unknown[] {
  const [prime, generator] = readParameters("createDiffieHellman", args);
  return [keep(prime, "createDiffieHellman", args[0], generator), generator];
}

export const DiffieHellman = callable(
  class DiffieHellman extends PrimeExchange {
    constructor(...args: unknown[]) {
      super(...(typeof args[0] === "number" ? generateParameters(args) : args));
    }

    setPrivateKey(...args: unknown[]): this {
      this[OBJECT].change("setPrivateKey", ...args);
      this[HAS_PRIVATE_KEY] = true;
      return this;
    }

    setPublicKey(...args: unknown[]): this {
      this[OBJECT].change("setPublicKey", ...args);
      return this;
    }
  },
);

/** The private key of Node's own group can't be set, so this is a DiffieHellman with the group's parameters. */
export const DiffieHellmanGroup = callable(
  class DiffieHellmanGroup extends PrimeExchange {
    constructor(name: unknown) {
      super(...readParameters("createDiffieHellmanGroup", [name]));
    }
  },
);
