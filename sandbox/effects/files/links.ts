import { dirname, isAbsolute, join, sep } from "node:path";
import { errnoError } from "./errors.ts";

const MAX_LINKS = 40;

/**
 * Resolves the links in an absolute path step by step, as the system does, whether or not anything is there.
 * `readLink` returns a link's target, and `undefined` for anything else.
 */
export function resolveLinks(path: string, follow: boolean, readLink: (real: string) => string | undefined): string {
  const steps = path.split(sep).reverse();
  let real: string = sep;
  let links = 0;
  for (let step = steps.pop(); step !== undefined; step = steps.pop()) {
    const next = step === ".." ? dirname(real) : join(real, step);
    const target = next !== sep && (follow || steps.length > 0) ? readLink(next) : undefined;
    if (target === undefined) real = next;
    else if (++links > MAX_LINKS) throw errnoError("ELOOP");
    else {
      if (isAbsolute(target)) real = sep;
      steps.push(...target.split(sep).reverse());
    }
  }
  return real;
}
