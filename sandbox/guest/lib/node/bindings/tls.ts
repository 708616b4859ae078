// What Node's tls.js asks of its crypto binding. See the patch in scripts/node-sources/patches.js.
import type { createTls } from "../../../../worker/native/tls.ts";
import { nativeModule } from "../../native.ts";

const native = nativeModule<typeof createTls>("tls");
let userRoots: string[] | undefined;

export const getBundledRootCertificates = (): string[] => native.listRootCertificates();
export const getSSLCiphers = (): string[] => native.listCiphers();
export const getExtraCACertificates = (): string[] => [];
export const getSystemCACertificates = (): string[] => [];

/** The authorities that `tls.setDefaultCACertificates` has set, if it was called. */
export const getUserRootCertificates = (): string[] | undefined => userRoots;

export function resetRootCertStore(certificates: (string | Uint8Array)[]): void {
  userRoots = certificates.map((one) => Buffer.from(one).toString());
}
