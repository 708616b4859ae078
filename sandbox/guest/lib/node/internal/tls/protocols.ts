// Chooses the protocols that a TLS socket offers by ALPN.
import type { ConnectionOptions } from "node:tls";

let isHttp2Loaded = false;

export function noteHttp2Loaded(): void {
  isHttp2Loaded = true;
}

/** A list of protocols may also be given as on the wire, where each name follows its length. */
function parseProtocols(given: NonNullable<ConnectionOptions["ALPNProtocols"]>): string[] {
  if (Array.isArray(given)) return given.map((name) => Buffer.from(name).toString());
  const bytes = Buffer.from(given as Uint8Array);
  const names: string[] = [];
  for (let at = 0; at < bytes.length; at += bytes.readUInt8(at) + 1)
    names.push(bytes.toString("utf8", at + 1, at + 1 + bytes.readUInt8(at)));
  return names;
}

/**
 * An HTTP client that agreed on "h2" would then need node:http2, which plugins lack, so it offers only HTTP/1.1. Such a
 * client has loaded that module and resumes sessions, and code that only asks a server for its protocols has not.
 */
export function chooseProtocols(options: ConnectionOptions): string[] | undefined {
  const names = options.ALPNProtocols && parseProtocols(options.ALPNProtocols);
  const isHttpClient = isHttp2Loaded && "session" in options && names?.includes("http/1.1");
  return isHttpClient ? names?.filter((name) => name !== "h2") : names || undefined;
}
