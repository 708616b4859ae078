import { Store } from "./store.ts";

/** The parts of the address after `#/`, such as `["plugins", "notes"]`. */
export const route = new Store<string[]>([]);

export const linkTo = (...parts: (string | number)[]): string => `#/${parts.map(encodeURIComponent).join("/")}`;

function partsOf(hash: string): string[] {
  try {
    return hash.split("/").slice(1).filter(Boolean).map(decodeURIComponent);
  } catch {
    return [hash]; // A stray `%`: no page has that name.
  }
}

export interface Entry {
  token: string | null;
  ticket: string | null;
}

/** Calls `enter` at the start, and whenever an address with a token is pasted into this tab, which loads nothing anew. */
export function followAddress(enter: (entry: Entry) => void): void {
  const read = (isFirst: boolean): void => {
    const given = new URLSearchParams(location.hash.slice(1));
    const entry = { token: given.get("token"), ticket: given.get("ticket") };
    const isEntry = entry.token !== null || entry.ticket !== null;
    if (isEntry) history.replaceState(null, "", linkTo(...route.value));
    else route.set(partsOf(location.hash));
    if (isEntry || isFirst) enter(entry);
  };
  addEventListener("hashchange", () => read(false));
  read(true);
}
