// A handle tells Node's stream code the outcome of a read or a write through these slots of `streamBaseState`.
export const kReadBytesOrError = 0;
export const kArrayBufferOffset = 1;
export const kBytesWritten = 2;
export const kLastWriteWasAsync = 3;
export const streamBaseState: number[] = [0, 0, 0, 0];

export class WriteWrap {}
export class ShutdownWrap {}
