/** "Map", "Blob" and so on. Unlike `instanceof`, asking this loads no library. */
export const tagOf = (value: unknown): string => Object.prototype.toString.call(value).slice(8, -1);
