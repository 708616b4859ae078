/** `inspect` asks this in order to dim Node's own frames in a stack. A guest's have no `node:` names. */
export const BuiltinModule = { exists: (): boolean => false };
