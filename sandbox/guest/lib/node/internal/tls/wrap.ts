// `tls.connect` and `TLSSocket`. The host does the handshake and the encryption, and the guest verifies the server.
import { Buffer } from "node:buffer";
import net, { type Socket } from "node:net";
import type { Duplex } from "node:stream";
import tls, { type ConnectionOptions, type DetailedPeerCertificate } from "node:tls";
import type { TlsSession, TlsSettings } from "../../../../../effects/sockets/requests.ts";
import { nextTick } from "../../../../timers.ts";
import { Connection } from "../../../connection.ts";
import { refuseServer } from "../../../net/errors.ts";
import type { Handshake } from "../../../net/link.ts";
import { TCP } from "../../bindings/tcp_wrap.ts";
import { createSecureContext, type SecureContext } from "./common.ts";
import { chooseProtocols } from "./protocols.ts";
import { findFault, toPeerCertificate } from "./session.ts";

type Options = ConnectionOptions & net.SocketConstructorOpts & { timeout?: number };

const findHandle = (socket: Duplex): TCP | undefined => Reflect.get(socket, "_handle") ?? undefined;

function toSettings(options: Options): TlsSettings {
  const { settings } = (options.secureContext as SecureContext | undefined) ?? createSecureContext(options);
  // Servers ignore an address as a name, and newer versions of Node refuse it.
  const servername = options.servername && !net.isIP(options.servername) ? options.servername : undefined;
  return { ...settings, servername, ALPNProtocols: chooseProtocols(options) };
}

/** Whether `fetch` would trust the same servers. SDKs pass their own list of ciphers only to rule out obsolete ones. */
function isOrdinary(options: Options, settings: TlsSettings): boolean {
  const { ciphers: _, servername, ALPNProtocols = ["http/1.1"], minVersion, maxVersion, ...others } = settings;
  return (
    Object.keys(others).length === 0 &&
    `${minVersion} ${maxVersion}` === "TLSv1.2 TLSv1.3" &&
    ALPNProtocols.includes("http/1.1") &&
    (!servername || servername === options.host) &&
    options.rejectUnauthorized !== false &&
    (options.checkServerIdentity ?? tls.checkServerIdentity) === tls.checkServerIdentity
  );
}

export class TLSSocket extends net.Socket {
  readonly encrypted = true;
  authorized = false;
  authorizationError: string | null = null;
  secureConnecting = true;
  alpnProtocol: string | false | null = null;
  servername: string | false | null = null;
  readonly #options: Options;
  readonly #settings: TlsSettings;
  readonly #handle: TCP;
  /** The stream that TLS runs over, if the plugin gave one. */
  readonly #under: Duplex | undefined;
  #handshake: Handshake | undefined;

  constructor(under?: Duplex, options: Options & { isServer?: boolean } = {}) {
    if (options.isServer) refuseServer();
    const handle = new TCP();
    const {
      allowHalfOpen = under?.allowHalfOpen,
      highWaterMark,
      onread,
      signal,
    } = options as Options & { highWaterMark?: number };
    super({ handle, manualStart: true, allowHalfOpen, highWaterMark, onread, signal } as object);
    this.#options = options;
    this.#settings = toSettings(options);
    this.#handle = handle;
    this.#under = under;
    handle.tls = { isOrdinary: isOrdinary(options, this.#settings) };
    handle.hold();
    if (!under) return;
    Object.assign(handle, { _parentWrap: under }); // The http2-wrapper package reads this as it loads.
    under.on("error", (error) => this.destroy(error));
    under.once("close", () => this.#isWrapping || this.destroy());
    this.once("close", () => under.destroy());
  }

  /** Whether `#under` is a stream of the plugin's own, whose bytes must pass through the guest. */
  get #isWrapping(): boolean {
    const handle = this.#under && findHandle(this.#under);
    return this.#under !== undefined && !(handle instanceof TCP && !handle.tls);
  }

  /** Gives the host a pair of connected sockets, and pipes the stream through the one that TLS doesn't use. */
  async #wrap(stream: Duplex): Promise<void> {
    const far = new Connection();
    const near = new Connection(far);
    this.#handle.attach(near);
    await near.open();
    const handle = new TCP();
    handle.attach(far);
    const raw = new net.Socket({ handle, allowHalfOpen: true } as object);
    raw.on("error", (error) => this.destroy(error));
    this.once("close", () => raw.destroy());
    stream.once("close", () => raw.end());
    stream.pipe(raw).pipe(stream);
  }

  async #takeOver(socket: Socket): Promise<void> {
    const handle = findHandle(socket) as TCP;
    if (socket.connecting) {
      await new Promise((resolve) => socket.once("connect", resolve));
      this.emit("connect");
    }
    handle.handOver(this.#handle);
    await handle.flush();
  }

  async #shakeHands(): Promise<Handshake | undefined> {
    if (this.#under) await (this.#isWrapping ? this.#wrap(this.#under) : this.#takeOver(this.#under as Socket));
    return this.#handle.link?.secure(this.#settings);
  }

  /** Starts the handshake. The name is Node's, which some database clients call. */
  _start(): void {
    this.#shakeHands().then(
      (handshake) => nextTick(() => this.destroyed || this.#verify(handshake as Handshake)),
      (error) => nextTick(() => this.destroy(error)),
    );
  }

  #verify(handshake: Handshake): void {
    this.#handshake = handshake;
    const { servername, host, checkServerIdentity, rejectUnauthorized } = this.#options;
    const session = handshake.isVerified ? undefined : handshake.getSession();
    const hostname = servername || host || (this.#under && Reflect.get(this.#under, "_host")) || "localhost";
    const fault = session && findFault(session, hostname, checkServerIdentity);
    this.alpnProtocol = session?.alpnProtocol ?? false;
    this.servername = this.#settings.servername ?? false;
    this.authorized = !fault;
    if (fault) this.authorizationError = (fault as NodeJS.ErrnoException).code || fault.message;
    if (fault && rejectUnauthorized !== false) return void this.destroy(fault);
    this.secureConnecting = false;
    this.#handle.release();
    this.emit("secureConnect");
    this.emit("secure");
    if (!this.isPaused()) this.read(0);
  }

  get #session(): TlsSession | undefined {
    return this.#handshake?.getSession();
  }

  getPeerCertificate(isDetailed = false): DetailedPeerCertificate | object {
    const session = this.#session;
    return session ? toPeerCertificate(session, isDetailed) : {};
  }

  getPeerX509Certificate(): unknown {
    const { X509Certificate } = require("node:crypto") as typeof import("node:crypto");
    const [certificate] = this.#session?.chain ?? [];
    return certificate && new X509Certificate(Buffer.from(certificate.raw, "base64"));
  }

  getProtocol(): string | null {
    return this.#session?.protocol ?? null;
  }

  getCipher(): TlsSession["cipher"] | undefined {
    return this.#session?.cipher;
  }

  getEphemeralKeyInfo(): object {
    return this.#session?.keyInfo ?? {};
  }

  setServername(name: string): void {
    this.#settings.servername = name;
  }

  // The host resumes no sessions. As in Node, only a server can refuse renegotiation.
  readonly isSessionReused = (): boolean => false;
  readonly getSession = (): undefined => undefined;
  readonly setSession = this.getSession;
  readonly disableRenegotiation = this.getSession;
}

export function connect(...args: unknown[]): TLSSocket {
  const normalize = Reflect.get(net, "_normalizeArgs") as (args: unknown[]) => [Options, (() => void) | null];
  const [first, onSecure] = normalize(args);
  const options: Options = { ...first, ...args.slice(1, 3).find((one): one is object => typeof one === "object") };
  const socket = new TLSSocket(options.socket, options);
  if (onSecure) socket.once("secureConnect", onSecure);
  if (options.socket) socket._start();
  else {
    if (options.timeout) socket.setTimeout(options.timeout);
    socket.connect(options as net.SocketConnectOpts, () => socket._start());
  }
  return socket;
}

export { refuseServer as createServer, refuseServer as Server };
