// Stands in for the `tr46` package, whose tables are loaded only for a name that isn't plain ASCII.

const idna = (): typeof import("../idna.ts") => require("../idna.ts");
const isPlain = (domain: string): boolean => !/[^ -~]|xn--/i.test(domain);

export const toASCII = (domain: string, options?: object): string | null =>
  isPlain(domain) ? domain.toLowerCase() : idna().toASCII(domain, options);
