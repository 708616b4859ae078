/** Returns a value's tag, such as "Map" or "Blob". Unlike `instanceof Blob`, this doesn't load the class's library. */
export const getTag = (value: unknown): string => Object.prototype.toString.call(value).slice(8, -1);
