// Converts between Node's values and the forms in wire.ts.
import {
  createPrivateKey,
  createPublicKey,
  createSecretKey,
  type Hash,
  KeyObject,
  type webcrypto,
  X509Certificate,
} from "node:crypto";
import { types } from "node:util";
import { KB } from "../../../../base/bytes.ts";
import type { CertificateData, CryptoKeyData, KeyData, Tagged } from "./wire.ts";

const CACHED_VALUES = 64;
const MAX_CACHED_BYTES = 16 * KB;

const isBytes = (value: object): value is ArrayBuffer | ArrayBufferView =>
  ArrayBuffer.isView(value) || value instanceof ArrayBuffer;

const mapFields = (object: object, convert: (value: unknown) => unknown): object =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, convert(value)]));

function toBuffer(bytes: unknown): Buffer {
  if (!(bytes instanceof Uint8Array)) throw new TypeError("A key or a certificate must be bytes.");
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** Converts one isolate's values. OpenSSL takes longer to parse a key than to use it, so the latest few are kept. */
export class Values {
  readonly #parsed = new Map<string, object>();

  // Boundary: guest -> worker. Only plain data, keys, certificates and functions that do nothing come out of this.
  fromGuest = (value: unknown): unknown => {
    if (typeof value !== "object" || value === null || isBytes(value)) return value;
    if (Array.isArray(value)) return value.map(this.fromGuest);
    const tagged = value as Tagged;
    switch (tagged.nativeKind) {
      case "KeyObject":
        return this.#parseKey(tagged);
      case "CryptoKey":
        return this.#parseCryptoKey(tagged);
      case "X509Certificate":
        return this.#cached("certificate", toBuffer(tagged.bytes), (der) => new X509Certificate(der));
      case "function":
        return Object.defineProperty(() => undefined, "name", { value: String(tagged.name) });
      case "symbol":
        return Symbol(String(tagged.name));
    }
    // Node takes any object with an `href` for a URL, and a key must never be loaded from a place that a guest names.
    if ("href" in value)
      throw new TypeError("A plugin can't give node:crypto a URL. Read the file, and pass its bytes.");
    return mapFields(value, this.fromGuest);
  };

  toGuest = (value: unknown): unknown => {
    if (typeof value !== "object" || value === null || isBytes(value)) return value;
    if (Array.isArray(value)) return value.map(this.toGuest);
    if (types.isKeyObject(value)) return this.#describeKey(value);
    if (types.isCryptoKey(value)) {
      const { algorithm, extractable, usages } = value;
      const key = this.#describeKey(KeyObject.from(value));
      return { nativeKind: "CryptoKey", key, algorithm, extractable, usages } satisfies Tagged;
    }
    if (value instanceof Date) return { nativeKind: "Date", time: value.getTime() } satisfies Tagged;
    return mapFields(value, this.toGuest);
  };

  parseCertificate(source: unknown): CertificateData {
    const certificate = new X509Certificate(this.fromGuest(source) as string);
    this.#cached("certificate", certificate.raw, () => certificate);
    return { nativeKind: "X509Certificate", bytes: certificate.raw };
  }

  #describeKey(key: KeyObject): KeyData {
    const { type } = key;
    if (type === "secret") return { nativeKind: "KeyObject", type, bytes: key.export() };
    const bytes = key.export({ format: "der", type: type === "public" ? "spki" : "pkcs8" });
    this.#cached(type, bytes, () => key);
    return { nativeKind: "KeyObject", type, bytes };
  }

  #parseKey({ type, bytes }: KeyData): KeyObject {
    if (type === "secret") return createSecretKey(toBuffer(bytes));
    return type === "public"
      ? this.#cached("public", toBuffer(bytes), (key) => createPublicKey({ key, format: "der", type: "spki" }))
      : this.#cached("private", toBuffer(bytes), (key) => createPrivateKey({ key, format: "der", type: "pkcs8" }));
  }

  #parseCryptoKey({ key, algorithm, extractable, usages }: CryptoKeyData): webcrypto.CryptoKey {
    return this.#cached(JSON.stringify([key.type, algorithm, extractable, usages]), toBuffer(key.bytes), () =>
      this.#parseKey(key).toCryptoKey(algorithm, extractable, usages as webcrypto.KeyUsage[]),
    );
  }

  #cached<T extends object>(kind: string, bytes: Buffer, parse: (bytes: Buffer) => T): T {
    if (kind.length + bytes.length > MAX_CACHED_BYTES) return parse(bytes);
    const name = `${kind} ${bytes.toString("latin1")}`;
    const value = (this.#parsed.get(name) as T | undefined) ?? parse(bytes);
    this.#parsed.delete(name);
    this.#parsed.set(name, value);
    if (this.#parsed.size > CACHED_VALUES) this.#parsed.delete(this.#parsed.keys().next().value ?? "");
    return value;
  }
}

/** Adds a guest's value to a digest, in such a way that no two values add the same bytes. Labels are stored. */
export function addToLabel(label: Hash, value: unknown): Hash {
  if (typeof value !== "object" || value === null) {
    const text = String(value);
    return label.update(`${typeof value} ${text.length} `).update(text, "utf16le");
  }
  if (isBytes(value)) {
    const bytes = value instanceof ArrayBuffer ? new Uint8Array(value) : (value as Uint8Array);
    return label.update(`bytes ${bytes.byteLength} `).update(bytes);
  }
  // A callback's name doesn't change the result, and may differ in the next build.
  const entries = (value as Tagged).nativeKind === "function" ? [] : Object.entries(value);
  label.update(`object ${entries.length} `);
  for (const [key, inner] of entries.sort(([a], [b]) => (a < b ? -1 : 1))) addToLabel(addToLabel(label, key), inner);
  return label;
}
