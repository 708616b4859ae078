// Tracing is always off.
export const getCategoryEnabledBuffer = (): Uint8Array => new Uint8Array(1);
export const trace = (): void => {};
