// Words that a person has typed and not sent. They are in this tab's sessionStorage, so they outlive a page and a reload.
import { status } from "./live.ts";
import { Store, useStore } from "./store.ts";

const stores = new Map<string, Store<unknown>>();
/** The keys whose values were too large to store. */
const onlyInMemory = new Set<string>();

function write(key: string, json: string, isEmpty: boolean): void {
  sessionStorage.removeItem(key);
  onlyInMemory.delete(key);
  try {
    if (!isEmpty) sessionStorage.setItem(key, json);
  } catch {
    onlyInMemory.add(key);
  }
}

/** The one store of that name. Another project may later be served at this address, and gets its own. */
export function keptStore<T>(name: string, empty: T): Store<T> {
  const key = JSON.stringify([status.value?.project.root, name]);
  const known = stores.get(key);
  if (known) return known as Store<T>;
  const emptyJson = JSON.stringify(empty);
  const store = new Store<T>(JSON.parse(sessionStorage.getItem(key) ?? emptyJson));
  store.subscribe(() => {
    const json = JSON.stringify(store.value);
    write(key, json, json === emptyJson);
  });
  stores.set(key, store);
  return store;
}

/** The same, for a component that is drawn again when it changes. */
export function useKept<T>(name: string, empty: T): Store<T> {
  const store = keptStore(name, empty);
  useStore(store);
  return store;
}

/** Has the browser ask before a reload that would lose words after all. */
export function askBeforeLosingWords(): void {
  addEventListener("beforeunload", (event) => onlyInMemory.size > 0 && event.preventDefault());
}
