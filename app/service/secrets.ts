import {
  listSecrets,
  removeSecret,
  requireSecretName,
  type SecretStatus,
  setSecret,
} from "../../generations/secrets.ts";
import type { Parts } from "../wiring/parts.ts";
import type { Work } from "./work.ts";

/** The secrets that are set, and those that an active plugin needs, without their values. */
export interface Secrets {
  secrets: SecretStatus[];
}

export interface SecretService {
  list(): Secrets;
  /** Throws if `name` is not a valid name for a secret. Call it before asking a person for the value. */
  requireName(name: string): void;
  /** White space around the value is dropped. */
  set(name: string, value: string): Promise<Secrets>;
  remove(name: string): Promise<Secrets>;
  /** Replaces secrets, model keys and keys from files such as .env with placeholders, in text or any JSON value. */
  redact<T>(value: T): T;
  /** Makes `redact` take this value out too, until rho closes. It is not stored. */
  hide(name: string, value: string): void;
}

export function createSecretService(
  work: Work,
  { generations, redaction, keys }: Pick<Parts, "generations" | "redaction" | "keys">,
): SecretService {
  const list = (): Secrets => ({ secrets: listSecrets(generations.active()) });
  return {
    list,
    requireName: requireSecretName,
    set: (name, value) => work.run(() => setSecret(generations, name, value.trim()).then(list)),
    remove: (name) => work.run(() => removeSecret(generations, name).then(list)),
    redact: redaction.redact,
    hide: (name, value) => keys.add(name, value),
  };
}
