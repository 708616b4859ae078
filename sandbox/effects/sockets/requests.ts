// What a guest may ask of the host's sockets. The guest numbers its own sockets, so that it can close one at any time.
import { isObject } from "../../../base/json.ts";
import { count, type EffectOf, flag, oneOf, text, texts } from "../schema.ts";

/** The TLS options that a guest may set, as in `tls.connect`. Certificates and keys are PEM text. */
export type TlsSettings = {
  [Name in (typeof TLS_TEXTS)[number]]?: string;
} & { [Name in (typeof TLS_LISTS)[number]]?: string[] } & { secureOptions?: number };

const TLS_TEXTS = [
  "servername",
  "ciphers",
  "ecdhCurve",
  "sigalgs",
  "minVersion",
  "maxVersion",
  "secureProtocol",
] as const;
const TLS_LISTS = ["ca", "cert", "key", "crl", "ALPNProtocols"] as const;

const TLS_CHECKS = new Map<string, (value: unknown) => boolean>([
  ...TLS_TEXTS.map((name) => [name, text] as const),
  ...TLS_LISTS.map((name) => [name, texts] as const),
  ["secureOptions", count],
]);

// Boundary: plugin -> host. Any other option is refused, since some name files, load engines or take unbounded work.
const tlsSettings = (value: unknown): value is TlsSettings =>
  isObject(value) && Object.entries(value).every(([name, one]) => TLS_CHECKS.get(name)?.(one));

const port = (value: unknown): value is number => count(value) && value <= 65_535;
const hostName = (value: unknown): value is string => text(value) && value.length <= 300;

/** No operation of one socket may wait for another socket's. `MAX.sockets` is what bounds them. */
const concurrency = 1000;

export const OPERATIONS = {
  /**
   * Replies with the `Addresses`. `family` is 4, 6, or 0 for either. `alias` is the name under which a lookup found
   * `host`, or "". `scheme` says which of the user's proxies applies, if the connection is for the web.
   */
  "socket.connect": {
    fields: {
      socket: count,
      host: hostName,
      port,
      family: count,
      alias: hostName,
      scheme: oneOf("http", "https", ""),
    },
    concurrency,
  },
  /** Opens two sockets that lead only to each other, so that TLS can run over a stream of the plugin's own. */
  "socket.pair": { fields: { socket: count, peer: count }, concurrency },
  /** Starts TLS on an open socket. Replies with a `TlsSession`. */
  "socket.secure": { fields: { socket: count, settings: tlsSettings }, concurrency },
  /** Replies with the next bytes as its payload, or none at the end, and with whether TLS protected them. */
  "socket.read": { fields: { socket: count }, concurrency, isLight: true },
  /** The payload is the bytes. Replies once the system has taken them. Await each write of a socket before the next. */
  "socket.write": { fields: { socket: count }, concurrency, isWrite: true, isLight: true },
  /** Closes the sending half. */
  "socket.end": { fields: { socket: count }, concurrency },
  "socket.close": { fields: { socket: count, reset: flag }, concurrency },
  /** Replies with the addresses of `host` that the plugin may reach, as `{ address, family }`. */
  "socket.lookup": { fields: { host: hostName }, concurrency: 4 },
};

export type SocketEffect = EffectOf<typeof OPERATIONS>;
export type ConnectEffect = Extract<SocketEffect, { op: "socket.connect" }>;

export type Address = { address: string; family: string; port: number };
export type Addresses = { local: Address; remote: Address };

/** A certificate as `getPeerCertificate` gives it, but with `raw` and `pubkey` in base64, and no `issuerCertificate`. */
export type Certificate = { raw: string; pubkey?: string };

export type TlsSession = {
  /** Why the server's certificate is not trusted. The guest checks its name, and decides whether to go on. */
  fault?: { code: string; message: string };
  /** The server's certificate, and then each issuer's. */
  chain: Certificate[];
  /** Whether the last certificate of `chain` is its own issuer. */
  endsInRoot: boolean;
  protocol: string | null;
  cipher: { name: string; standardName: string; version: string };
  alpnProtocol: string | false;
  keyInfo: { type?: string; name?: string; size?: number };
};
