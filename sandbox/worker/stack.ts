const HEADROOM: undefined[] = new Array(12_000).fill(undefined);

/**
 * Throws unless the stack has room for 12,000 arguments. What a guest calls in the worker runs on the guest's stack,
 * which the plugin may have nearly filled. Call this before any work that must not stop halfway.
 */
export const requireStackRoom = (): void => Reflect.apply(Function.prototype, undefined, HEADROOM);
