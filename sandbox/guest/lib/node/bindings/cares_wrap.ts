import { isIP } from "node:net";

export function canonicalizeIP(address: string): string | undefined {
  if (isIP(address) === 6) return new URL(`http://[${address.replace(/%.*/, "")}]`).hostname.slice(1, -1);
  return isIP(address) ? address : undefined;
}
