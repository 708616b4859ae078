import type { Addresses, ConnectEffect, TlsSession, TlsSettings } from "../../../effects/sockets/requests.ts";

export type Target = Pick<ConnectEffect, "host" | "port" | "family" | "scheme">;

/** What carries a socket's bytes: a connection of the host's, or for an ordinary HTTP request, the HTTP effect. */
export interface Link {
  addresses?: Addresses;
  /** Whether there is nothing left that a later call could find half done. */
  readonly isFinished: boolean;
  open(): Promise<void>;
  /** The caller verifies the server before it reads or writes. */
  secure(settings: TlsSettings): Promise<Handshake>;
  /** Gives `undefined` at the end. */
  read(): Promise<Uint8Array | undefined>;
  write(bytes: Uint8Array): Promise<void>;
  end(): Promise<void>;
  close(reset: boolean): void;
}

export interface Handshake {
  /** Set if the host verifies the server itself, as it does for `fetch`. */
  isVerified?: true;
  /** For a request that the HTTP effect carries, this makes a connection of its own. */
  getSession(): TlsSession;
}
