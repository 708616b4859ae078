// An HTTP server for one person's or one team's own clients.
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

/** As a URL spells it, or `undefined` if it is no host. */
export const parseHostname = (host: string): string | undefined =>
  URL.parse(`http://${isIPv6(host) ? `[${host}]` : host}`)?.hostname;

// Boundary: network -> host. A web page can make a browser send requests to this machine, under a name of its own too.
/** Why a request is not for this server, or not from one of its own, if that is so. */
export function checkHostAndOrigin(
  { headers }: IncomingMessage,
  hosts: readonly string[],
  originFits = true,
): Refusal | undefined {
  const isOurs = (hostname: string | undefined): boolean => hostname !== undefined && hosts.includes(hostname);
  const name = !isOurs(parseHostname(headers.host ?? ""))
    ? "Host"
    : headers.origin !== undefined && !(originFits && isOurs(URL.parse(headers.origin)?.hostname)) && "Origin";
  return name ? { status: 403, message: `This request's ${name} is not one that rho answers to.` } : undefined;
}

/** In a time that tells nothing of the secret. */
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
  answer: RequestListener,
): Promise<{ server: Server; origin: string }> {
  // Longer than a load balancer keeps an idle connection, so that none is reused as it closes.
  const server = createServer({ keepAliveTimeout: 75_000 }, answer);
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
