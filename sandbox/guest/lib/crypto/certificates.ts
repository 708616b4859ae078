import type { CertificateData } from "../../../worker/native/crypto/wire.ts";
import { DATA, fromNative, native, toArguments, toNative, useMember, withData } from "../crypto-core.ts";
import { INSPECT, type Inspect } from "../shared/inspectable.ts";
import { callable } from "./callable.ts";

const SHOWN = [
  ...["subject", "subjectAltName", "issuer", "infoAccess", "validFrom", "validTo", "validFromDate", "validToDate"],
  ...["fingerprint", "fingerprint256", "fingerprint512", "keyUsage", "serialNumber"],
  ...["signatureAlgorithm", "signatureAlgorithmOid"],
];
const METHODS = ["checkEmail", "checkHost", "checkIP", "checkIssued", "checkPrivateKey", "toLegacyObject", "verify"];

export class X509Certificate {
  declare readonly [DATA]: CertificateData;
  readonly #fields = new Map<string, unknown>();

  static {
    for (const name of [...SHOWN, "ca", "publicKey"]) {
      Object.defineProperty(X509Certificate.prototype, name, {
        configurable: true,
        get(this: X509Certificate): unknown {
          if (!this.#fields.has(name)) this.#fields.set(name, useMember(this[DATA], name));
          return this.#fields.get(name);
        },
      });
    }
    for (const name of METHODS) {
      Object.defineProperty(X509Certificate.prototype, name, {
        configurable: true,
        writable: true,
        value(this: X509Certificate, ...args: unknown[]): unknown {
          return useMember(this[DATA], name, ...args);
        },
      });
    }
  }

  constructor(source: unknown) {
    withData(this, native.parseCertificate(toNative(source)));
  }

  get raw(): Buffer {
    return Buffer.from(this[DATA].bytes);
  }

  /** Only the certificate of a TLS peer knows its issuer's. */
  get issuerCertificate(): undefined {
    return undefined;
  }

  toString(): string {
    return useMember(this[DATA], "toString") as string;
  }

  toJSON(): string {
    return this.toString();
  }

  [INSPECT](_depth: number, options: object, inspect: Inspect): string {
    const fields = SHOWN.map((name) => [name, Reflect.get(this, name)]);
    return `X509Certificate ${inspect(Object.fromEntries(fields), options)}`;
  }
}

const spkacMethods = Object.fromEntries(
  ["exportChallenge", "exportPublicKey", "verifySpkac"].map((name) => [
    name,
    (...args: unknown[]): unknown => fromNative(native.spkac(name, toArguments(args))),
  ]),
);

export const Certificate = callable(class Certificate {});
Object.assign(Certificate, spkacMethods);
Object.assign(Certificate.prototype, spkacMethods);
