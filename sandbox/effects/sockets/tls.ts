// The TLS handshake of a plugin's socket.
import { createPrivateKey } from "node:crypto";
import type { Duplex } from "node:stream";
import {
  connect,
  createSecureContext,
  type DetailedPeerCertificate,
  type SecureContext,
  type SecureContextOptions,
  type TLSSocket,
} from "node:tls";
import { formatBytes, KB } from "../../../base/bytes.ts";
import { errorCode, tooLarge } from "../../../base/errors.ts";
import { MAX } from "../../limits.ts";
import { closedError } from "./errors.ts";
import type { TlsSession, TlsSettings } from "./requests.ts";

const MAX_KEY_BITS = 8192;
const MAX_KEY_CHARS = 7 * KB;
const MAX_KEYS = 4;
const MAX_CHAIN = 10;

/**
 * Signing with a key blocks the host, for a time that grows with the key's size. A passphrase could cost any time, so
 * the guest decrypts keys, and `createPrivateKey` refuses an encrypted one here.
 */
function requireSmallKeys(keys: string[]): void {
  const isSmall = (key: string): boolean =>
    key.length <= MAX_KEY_CHARS && (createPrivateKey(key).asymmetricKeyDetails?.modulusLength ?? 0) <= MAX_KEY_BITS;
  if (keys.length <= MAX_KEYS && keys.every(isSmall)) return;
  throw tooLarge(`A connection takes up to ${MAX_KEYS} keys, of up to ${MAX_KEY_BITS} bits.`, "Use a smaller key.");
}

function describeSession(socket: TLSSocket): TlsSession {
  const certificates: DetailedPeerCertificate[] = [];
  let next: DetailedPeerCertificate | undefined = socket.getPeerCertificate(true);
  for (; next?.raw && !certificates.includes(next) && certificates.length < MAX_CHAIN; next = next.issuerCertificate)
    certificates.push(next);
  // `authorizationError` is only the code. The handle still has the error that Node would have thrown.
  const handle = (socket as unknown as { _handle: { verifyError(): Error | null } })._handle;
  const fault = socket.authorized ? undefined : handle.verifyError();
  return {
    ...(!socket.authorized && {
      fault: { code: errorCode(fault) ?? "UNSPECIFIED", message: fault?.message ?? "The certificate is not trusted." },
    }),
    chain: certificates.map(({ issuerCertificate: _, raw, pubkey, ...fields }) => ({
      ...fields,
      raw: raw.toString("base64"),
      ...(pubkey && { pubkey: pubkey.toString("base64") }),
    })),
    endsInRoot: next !== undefined && next === certificates.at(-1),
    protocol: socket.getProtocol(),
    cipher: socket.getCipher(),
    keyInfo: { ...socket.getEphemeralKeyInfo() },
    alpnProtocol: socket.alpnProtocol ?? false,
  };
}

/** Starts the handshakes of one call. A pool's connections share their settings, so the latest context is reused. */
export class Handshakes {
  #latest: { json: string; context: SecureContext } | undefined;

  #getContext(settings: TlsSettings): SecureContext {
    const json = JSON.stringify(settings);
    if (json.length > MAX.tlsSettingsBytes) {
      const problem = `A connection's certificates and keys are over ${formatBytes(MAX.tlsSettingsBytes)}.`;
      throw tooLarge(problem, "Give only the authority that signed the server's certificate.");
    }
    if (this.#latest?.json !== json) {
      requireSmallKeys(settings.key ?? []);
      this.#latest = { json, context: createSecureContext(settings as SecureContextOptions) };
    }
    return this.#latest.context;
  }

  /** Returns the TLS socket at once, and its session once the handshake is done. */
  start(tcp: Duplex, { servername, ALPNProtocols, ...settings }: TlsSettings): [Duplex, Promise<TlsSession>] {
    const secureContext = this.#getContext(settings);
    // The guest applies `rejectUnauthorized` and `checkServerIdentity` before it sends anything: they are its options.
    const checks = { rejectUnauthorized: false, checkServerIdentity: () => undefined };
    const socket = connect({ socket: tcp, servername, ALPNProtocols, secureContext, ...checks });
    const session = new Promise<TlsSession>((resolve, reject) => {
      socket.once("secureConnect", () => resolve(describeSession(socket)));
      socket.once("error", reject).once("close", () => reject(closedError()));
    });
    return [socket, session];
  }
}
