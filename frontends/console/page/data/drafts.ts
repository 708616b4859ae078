// Stores unsent text in this tab's sessionStorage, so that it survives a change of page and a reload.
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

/** Returns the named store. Its key includes the project's root, as another project may later use the same port. */
export function getDraftStore<T>(name: string, empty: T): Store<T> {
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

export function useDraftStore<T>(name: string, empty: T): Store<T> {
  const store = getDraftStore(name, empty);
  useStore(store);
  return store;
}

/** Makes the browser ask before a reload that would lose a draft that was too large to store. */
export function warnBeforeLosingDrafts(): void {
  addEventListener("beforeunload", (event) => onlyInMemory.size > 0 && event.preventDefault());
}
