// A secure context here only holds options, in the form that the host takes them for a handshake.
import { Buffer } from "node:buffer";
import tls, { type SecureContextOptions } from "node:tls";
import type { TlsSettings } from "../../../../../effects/sockets/requests.ts";
import { unsupported } from "../../../net/errors.ts";
import { invalidType } from "../../../shared/errors.ts";

function toText(name: string, value: unknown): string {
  if (typeof value === "string") return value;
  if (ArrayBuffer.isView(value)) return Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString();
  throw invalidType(`options.${name}`, "of type string or an instance of Buffer, TypedArray, or DataView", value);
}

const toTexts = (name: string, given: unknown): string[] | undefined =>
  given ? [given].flat().map((one) => toText(name, one)) : undefined;

/** A passphrase can take any time to check, so the key is decrypted here, on the plugin's own clock. */
function decryptKey(given: unknown, shared: string | undefined): string {
  const { pem = given, passphrase = shared } = given as { pem?: unknown; passphrase?: string };
  const key = toText("key", pem);
  if (!key.includes("ENCRYPTED")) return key;
  const { createPrivateKey } = require("node:crypto") as typeof import("node:crypto");
  return createPrivateKey({ key, passphrase }).export({ type: "pkcs8", format: "pem" }).toString();
}

export class SecureContext {
  readonly settings: TlsSettings;
  /** Node's native context, of which programs call this one method. */
  readonly context = {
    addCACert: (certificate: unknown): void => {
      this.settings.ca = [...(this.settings.ca ?? tls.rootCertificates), toText("ca", certificate)];
    },
  };

  constructor(options: SecureContextOptions) {
    if (options.pfx)
      throw unsupported("A plugin can't use a PFX file. Give its certificate and key in PEM, as cert and key.");
    const { key, passphrase, ciphers, ecdhCurve, sigalgs, secureProtocol, secureOptions } = options;
    const versions = { minVersion: tls.DEFAULT_MIN_VERSION, maxVersion: tls.DEFAULT_MAX_VERSION };
    const { getUserRootCertificates } = require("../../bindings/tls.ts") as typeof import("../../bindings/tls.ts");
    const settings = {
      ca: toTexts("ca", options.ca) ?? getUserRootCertificates(),
      cert: toTexts("cert", options.cert),
      crl: toTexts("crl", options.crl),
      key: key && [key].flat().map((one) => decryptKey(one, passphrase)),
      minVersion: options.minVersion ?? (!secureProtocol && versions.minVersion),
      maxVersion: options.maxVersion ?? (!secureProtocol && versions.maxVersion),
      ...{ ciphers, ecdhCurve, sigalgs, secureProtocol, secureOptions },
    };
    this.settings = Object.fromEntries(Object.entries(settings).filter(([, value]) => value));
  }
}

export const createSecureContext = (options?: SecureContextOptions | null): SecureContext =>
  new SecureContext(options ?? {});
