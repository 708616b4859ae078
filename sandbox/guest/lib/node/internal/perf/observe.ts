/** Node's sockets and HTTP client make performance entries only for an observer of theirs. */
export const hasObserver = (): boolean => false;
