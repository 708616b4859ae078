/** `net.BlockList` marks its handle with this. */
export const owner_symbol: symbol = Symbol("owner_symbol");
