// Replaces the `tr46` package in whatwg-url, so that its large tables load only for a name that isn't plain ASCII.

const loadIdna = (): typeof import("../idna.ts") => require("../idna.ts");
const isPlain = (domain: string): boolean => !/[^ -~]|xn--/i.test(domain);

export const toASCII = (domain: string, options?: object): string | null =>
  isPlain(domain) ? domain.toLowerCase() : loadIdna().toASCII(domain, options);
