import { domainToUnicode as fromPunycode } from "unenv/node/url";

export * from "unenv/node/url";

// The port's own two only convert Punycode, and don't normalize the name.
export const domainToASCII = (domain: string): string => URL.parse(`ws://${domain}`)?.hostname ?? "";
export const domainToUnicode = (domain: string): string => fromPunycode(domainToASCII(domain));
