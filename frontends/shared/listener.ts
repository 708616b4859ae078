// The HTTP server and request checks that `rho console` and `rho mcp --http` share.
import { hash, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type RequestListener, type Server } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { errorCode, errorMessage, RhoError } from "../../base/errors.ts";

export const LOOPBACK_NAMES: readonly string[] = ["localhost", "127.0.0.1", "[::1]"];

export interface Refusal {
  status: 401 | 403;
  message: string;
}

/** Returns the host's name as a URL spells it, or `undefined` if it is not a valid host. */
export const parseHostname = (host: string): string | undefined =>
  URL.parse(`http://${isIPv6(host) ? `[${host}]` : host}`)?.hostname;

// Boundary: network -> host. Any web page can send requests here, and with DNS rebinding can read the responses.
/** Refuses a Host or Origin that is not in `hosts`. If `isOriginAllowed` is false, it refuses every Origin. */
export function checkHostAndOrigin(
  { headers }: IncomingMessage,
  hosts: readonly string[],
  isOriginAllowed = true,
): Refusal | undefined {
  const isOurs = (hostname: string | undefined): boolean => hostname !== undefined && hosts.includes(hostname);
  const name = !isOurs(parseHostname(headers.host ?? ""))
    ? "Host"
    : headers.origin !== undefined && !(isOriginAllowed && isOurs(URL.parse(headers.origin)?.hostname)) && "Origin";
  return name ? { status: 403, message: `This request's ${name} is not one that rho answers to.` } : undefined;
}

/** Compares in constant time, so that timing reveals nothing about the secret. */
export const matchesSecret = (given: string, secret: string): boolean =>
  timingSafeEqual(hash("sha256", given, "buffer"), hash("sha256", secret, "buffer"));

export function checkToken({ headers }: IncomingMessage, token: string): Refusal | undefined {
  const [, given = ""] = /^Bearer +(\S+)$/i.exec(headers.authorization ?? "") ?? [];
  if (matchesSecret(given, token)) return undefined;
  return { status: 401, message: "The token is missing or wrong. Send it as `Authorization: Bearer TOKEN`." };
}

export async function listen(
  host: string,
  port: number,
  handler: RequestListener,
): Promise<{ server: Server; origin: string }> {
  // The timeout is longer than a load balancer's, so that the balancer never reuses a connection that is closing.
  const server = createServer({ keepAliveTimeout: 75_000 }, handler);
  try {
    await once(server.listen(port, host.replace(/^\[(.*)\]$/, "$1")), "listening");
  } catch (error) {
    const isTaken = errorCode(error) === "EADDRINUSE";
    throw new RhoError("io_error", {
      problem: isTaken ? `Port ${port} is in use.` : `rho can't listen there: ${errorMessage(error)}.`,
      remedy: isTaken ? "Name another with --port, or 0 for any that is free." : "Name another address or port.",
    });
  }
  const { address, port: chosen } = server.address() as AddressInfo;
  const reachable = ["0.0.0.0", "::"].includes(address) ? "127.0.0.1" : parseHostname(address);
  return { server, origin: `http://${reachable}:${chosen}` };
}
