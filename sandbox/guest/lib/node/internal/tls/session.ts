// Reads the session that the host reports after a handshake, and decides whether to trust the server.
import { Buffer } from "node:buffer";
import tls, { type DetailedPeerCertificate } from "node:tls";
import type { TlsSession } from "../../../../../effects/sockets/requests.ts";
import { markExpected } from "../../../../bridge.ts";
import { networkError } from "../../../net/errors.ts";

/** Gives the server's certificate as `getPeerCertificate` does: with its issuers only if `isDetailed`. */
export function toPeerCertificate({ chain, endsInRoot }: TlsSession, isDetailed: boolean): DetailedPeerCertificate {
  const certificates = chain.map(({ raw, pubkey, ...fields }) => ({
    ...fields,
    ...(pubkey && { pubkey: Buffer.from(pubkey, "base64") }),
    raw: Buffer.from(raw, "base64"),
  })) as DetailedPeerCertificate[];
  for (const [index, certificate] of isDetailed ? certificates.entries() : []) {
    const issuer = certificates[index + 1] ?? (endsInRoot ? certificate : undefined);
    if (issuer) certificate.issuerCertificate = issuer;
  }
  return certificates[0] ?? ({} as DetailedPeerCertificate);
}

/** Returns why the server can't be trusted as `hostname`, or nothing if it can. */
export function findFault(
  session: TlsSession,
  hostname: string,
  checkIdentity = tls.checkServerIdentity,
): Error | undefined {
  const { fault } = session;
  if (fault) return networkError(fault.code, fault.message);
  return markExpected(checkIdentity(hostname, toPeerCertificate(session, true)));
}
