// What a worker and a guest exchange when the guest calls a native function. See worker/native/ and guest/lib/native.ts.

/** A thrown error, as data. */
export interface NativeError {
  /** The nearest built-in class, such as `TypeError` or `DOMException`. */
  type: string;
  name: string;
  message: string;
  /** Its own enumerable fields, such as `code` and `errno`. */
  fields: Record<string, unknown>;
  cause?: NativeError;
}

/** Takes the place of a result: the function threw, or it returned a promise, whose outcome will carry this id. */
export interface NativeSignal {
  nativeError?: NativeError;
  nativePromise?: number;
}

/** The worker leaves this in the guest's `__rhoNative`, and the guest adds the rest. */
export interface NativePort {
  call(module: string, name: string, ...args: unknown[]): unknown;
  settle?(id: number, outcome: unknown): void;
  /** Answers a native function that is running: see `NativeContext.callGuest`. */
  answer?(module: string, message: unknown): unknown;
}
