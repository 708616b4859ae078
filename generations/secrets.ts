// Sets, removes and lists the secrets that a person gives to a project's plugins with `rho secret`.
import { KB } from "../base/bytes.ts";
import { invalidInput, RhoError } from "../base/errors.ts";
import type { Declaration } from "../sandbox/build.ts";
import { SECRET_NAME } from "../sandbox/effects/secrets/secrets.ts";
import type { ActiveGeneration } from "./active/active.ts";
import type { Dependencies } from "./dependencies.ts";
import { changeSecrets } from "./store/secrets.ts";

/** A shorter value would turn up by chance in ordinary text, and be redacted there. */
const MIN_SECRET_CHARS = 6;
const MAX_SECRET_CHARS = 16 * KB;

export function requireSecretName(name: string): void {
  if (!SECRET_NAME.test(name))
    throw invalidInput("That is not a secret's name.", "Give a name like API_TOKEN. rho then asks for the value.");
}

export async function setSecret(
  { store, events }: Dependencies<"store" | "events">,
  name: string,
  value: string,
): Promise<void> {
  requireSecretName(name);
  if (value.length < MIN_SECRET_CHARS || value.length > MAX_SECRET_CHARS) {
    throw invalidInput(
      `A secret is ${MIN_SECRET_CHARS} to ${MAX_SECRET_CHARS} characters long, and this is ${value.length}.`,
      "Check what was pasted or piped in.",
    );
  }
  if (/[\p{Cc}\uFFFD]/u.test(value)) {
    throw invalidInput(
      "The value holds a line break or is not plain text, so it can't go in a header or a URL.",
      "Give one line of UTF-8.",
    );
  }
  await store.journal.flush();
  const wasRecorded = await store.records.withContents(async (contents) => {
    const holders = await contents.findRecordsHolding(value);
    const wasInRow = await changeSecrets(
      store,
      (secrets) => secrets.set(name, value),
      () => {
        store.records.delete(holders);
        return store.journal.deleteContaining(value);
      },
    );
    // The content of records that were dropped earlier may hold it too.
    return (await contents.sweep()) > 0 || wasInRow;
  });
  if (wasRecorded) await store.eraseDeleted();
  events.emit("secret.changed", { name, set: true });
}

export async function removeSecret({ store, events }: Dependencies<"store" | "events">, name: string): Promise<void> {
  await changeSecrets(store, (secrets) => {
    if (!secrets.delete(name)) {
      throw new RhoError("secret_missing", {
        problem: "No secret of that name is set.",
        remedy: "`rho secret list` shows those that are.",
      });
    }
  });
  events.emit("secret.changed", { name, set: false });
}

export type SecretStatus = { name: string; set: boolean; usedBy: string[] };

const listUsed = ({ permissions }: Declaration): string[] => [
  ...Object.keys(permissions.secrets),
  ...permissions.secretValues,
];

/** Lists the secrets that are set or that an active plugin needs, without their values. */
export function listSecrets(active: ActiveGeneration): SecretStatus[] {
  const { secrets } = active.head;
  const plugins = [...active.allDeclarations().values()];
  const names = new Set([...secrets.keys(), ...plugins.flatMap(listUsed)]);
  return [...names].sort().map((name) => ({
    name,
    set: secrets.has(name),
    usedBy: plugins.filter((plugin) => listUsed(plugin).includes(name)).map((plugin) => plugin.name),
  }));
}
