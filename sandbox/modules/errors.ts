/** An error with one of the codes that Node's module loader uses. Packages test those codes. */
export const moduleError = (code: string, message: string): Error => Object.assign(new Error(message), { code });
