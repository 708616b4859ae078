// What Node's sockets and HTTP client use of its async hooks. A guest's callbacks have no async ids.
export const symbols: Record<"async_id_symbol" | "owner_symbol", symbol> = {
  async_id_symbol: Symbol("async_id_symbol"),
  owner_symbol: Symbol("owner_symbol"),
};

export const newAsyncId = (): number => 0;

export const defaultTriggerAsyncIdScope = (
  _id: unknown,
  run: (...args: unknown[]) => unknown,
  ...args: unknown[]
): unknown => run(...args);
