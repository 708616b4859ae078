import { domainToUnicode as fromPunycode } from "unenv/node/url";

export * from "unenv/node/url";

// unenv's versions of these two functions convert Punycode, but don't normalize the name as Node's do.
export const domainToASCII = (domain: string): string => URL.parse(`ws://${domain}`)?.hostname ?? "";
export const domainToUnicode = (domain: string): string => fromPunycode(domainToASCII(domain));
