// Node's tables for `node:tls`. The handshakes themselves are an effect: see effects/sockets/tls.ts.
import { getCiphers, rootCertificates } from "node:tls";

export const createTls = (): Record<"listRootCertificates" | "listCiphers", () => string[]> => ({
  listRootCertificates: () => [...rootCertificates],
  listCiphers: getCiphers,
});
