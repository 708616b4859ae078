// Node's own node:crypto and Web Crypto, for a guest. crypto/allowed.ts lists what it may reach.
import crypto, { type BinaryToTextEncoding, createHash } from "node:crypto";
import { KB } from "../../../base/bytes.ts";
import { FUNCTIONS, MEMBERS, RANDOM_FUNCTIONS, SUBTLE_METHODS, useMember } from "./crypto/allowed.ts";
import { Objects } from "./crypto/objects.ts";
import { addToLabel, Values } from "./crypto/values.ts";
import type { CertificateData, CryptoKeyData, Fate, KeyData, Step, Tagged } from "./crypto/wire.ts";
import type { NativeContext, NativeFunctions } from "./module.ts";

const WINDOW_BYTES = 256 * KB;

/** The signatures of Web Crypto that are the same on every run. */
const REPEATABLE_SIGNATURE = /^(HMAC|KMAC\d+|Ed\d+|RSASSA-PKCS1-v1_5)$/;

function isRandomInSubtle(method: string, args: unknown[]): boolean {
  const algorithm = (args[method === "wrapKey" ? 2 : 1] as CryptoKeyData | undefined)?.algorithm?.name ?? "";
  if (method === "sign") return !REPEATABLE_SIGNATURE.test(algorithm);
  if (method === "encrypt" || method === "wrapKey") return algorithm === "RSA-OAEP";
  return method === "generateKey" || method.startsWith("encapsulate");
}

function markRandom(value: unknown, ...input: unknown[]): Tagged {
  return { nativeKind: "random", label: addToLabel(createHash("sha256"), input).digest("base64url"), value };
}

/**
 * Some of Node's functions leave an error in OpenSSL's queue, and the next to parse a key then throws that error. It
 * could be another plugin's call. `getFips` empties the queue.
 */
function withoutStaleErrors<Functions extends NativeFunctions>(functions: Functions): Functions {
  const wrap =
    (run: NativeFunctions[string]) =>
    (...args: never[]): unknown => {
      crypto.getFips();
      return run(...args);
    };
  return Object.fromEntries(Object.entries(functions).map(([name, run]) => [name, wrap(run)])) as Functions;
}

export function createCrypto(context: NativeContext) {
  const values = new Values();
  const objects = new Objects(values);
  const toArguments = (args: unknown[]): unknown[] => Array.from(args, values.fromGuest);
  let window: Uint8Array | undefined;
  context.retireWhen(() => objects.isHeavy);

  const general = withoutStaleErrors({
    constants: (): object => ({ ...crypto.constants }),

    /** If the function takes a callback, gives a promise of the results that the callback gets after its `error`. */
    call(name: string, args: unknown[]): unknown {
      const finish = (result: unknown): unknown =>
        RANDOM_FUNCTIONS.has(name) ? markRandom(values.toGuest(result), name, args) : values.toGuest(result);
      const given = toArguments(args);
      if (!given.some((arg) => typeof arg === "function")) return finish(useMember(crypto, FUNCTIONS, name, given));
      const { promise, resolve, reject } = Promise.withResolvers<unknown[]>();
      const callback = (error: unknown, ...results: unknown[]): void => (error ? reject(error) : resolve(results));
      const withCallback = given.map((arg) => (typeof arg === "function" ? callback : arg));
      const result = useMember(crypto, FUNCTIONS, name, withCallback);
      const ignoresCallback = result !== undefined || name === "getCipherInfo";
      if (!ignoresCallback) return promise.then(finish);
      promise.catch(() => undefined);
      return finish(result);
    },

    async subtle(method: string, args: unknown[]): Promise<unknown> {
      const result = values.toGuest(await useMember(crypto.subtle, SUBTLE_METHODS, method, toArguments(args)));
      return isRandomInSubtle(method, args) ? markRandom(result, `subtle.${method}`, args) : result;
    },

    supports: (args: unknown[]): unknown =>
      useMember(crypto.subtle.constructor, new Set(["supports"]), "supports", toArguments(args)),

    convertKey: (args: unknown[]): unknown => Reflect.apply(crypto.ECDH.convertKey, undefined, toArguments(args)),

    spkac: (method: string, args: unknown[]): unknown =>
      useMember(
        crypto.Certificate,
        new Set(["exportChallenge", "exportPublicKey", "verifySpkac"]),
        method,
        toArguments(args),
      ),

    parseCertificate: (source: unknown): CertificateData => values.parseCertificate(source),

    /** Reads a getter, or calls a method, of a key or a certificate. */
    member(data: KeyData | CertificateData, name: string, args: unknown[]): unknown {
      const target = values.fromGuest(data) as object;
      const result = values.toGuest(useMember(target, MEMBERS.get(data.nativeKind), name, toArguments(args)));
      // An encrypted key has a random salt.
      const isRandom = name === "export" && (args[0] as { cipher?: unknown } | undefined)?.cipher;
      return isRandom ? markRandom(result, data, args) : result;
    },

    run: (id: number, steps: Step[], repeated: number, fate: Fate): unknown =>
      objects.run(Number(id), steps, repeated, fate),
  });

  return {
    ...general,

    /** Memory that the guest and the worker share. Data that is put there is copied only once. */
    openWindow(): Uint8Array {
      window ??= new Uint8Array(new SharedArrayBuffer(WINDOW_BYTES));
      return window;
    },
    updateFromWindow(id: number, length: number): void {
      objects.run(Number(id), [["update", window?.subarray(0, length)]], 0, "hold");
    },

    /** The commonest use of a hash or an HMAC, in one quick call. */
    digest(
      algorithm: string,
      data: string | Uint8Array,
      encoding: BinaryToTextEncoding,
      key?: string | Uint8Array,
    ): unknown {
      if (key === undefined) return crypto.hash(algorithm, data, encoding);
      return crypto
        .createHmac(algorithm, values.fromGuest(key) as string)
        .update(data)
        .digest(encoding);
    },

    release: (id: number): void => objects.release(id),
    free: (id: number): void => objects.free(id),
  };
}
