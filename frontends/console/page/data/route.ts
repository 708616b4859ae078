import { orUndefined } from "../../../../base/fallback.ts";
import { Store } from "./store.ts";

/** The parts of the address after `#/`, such as `["plugins", "notes"]`. */
export const route = new Store<string[]>([]);

export const linkTo = (...parts: (string | number)[]): string => `#/${parts.map(encodeURIComponent).join("/")}`;

/** If a stray `%` makes the hash undecodable, returns it as one part, which leads to the "Not found" page. */
const parseHash = (hash: string): string[] =>
  orUndefined(() => hash.split("/").slice(1).filter(Boolean).map(decodeURIComponent)) ?? [hash];

export interface Credentials {
  token: string | null;
  ticket: string | null;
}

/** Keeps `route` in step with the address. Calls `signIn` at the start, and when an address with a token is pasted. */
export function followAddress(signIn: (credentials: Credentials) => void): void {
  const read = (isFirst: boolean): void => {
    const given = new URLSearchParams(location.hash.slice(1));
    const credentials = { token: given.get("token"), ticket: given.get("ticket") };
    const hasCredentials = credentials.token !== null || credentials.ticket !== null;
    if (hasCredentials) history.replaceState(null, "", linkTo(...route.value));
    else route.set(parseHash(location.hash));
    if (hasCredentials || isFirst) signIn(credentials);
  };
  addEventListener("hashchange", () => read(false));
  read(true);
}
