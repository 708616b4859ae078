import { type Json, RhoError } from "../kernel/errors.ts";
import { MAX } from "./limits.ts";

function deeperThan(value: unknown, levels: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((inner) => deeperThan(inner, levels - 1));
}

// Boundary: plugin -> host. V8 parses any depth, but whatever walks the value afterwards would overflow its stack.
export function parseGuestJson(text: string): Json {
  const value: Json = JSON.parse(text);
  if (text.length > 2 * MAX.jsonDepth && deeperThan(value, MAX.jsonDepth)) {
    throw new RhoError("too_large", {
      problem: `The value is nested more than ${MAX.jsonDepth} levels deep.`,
      remedy: "Flatten it.",
    });
  }
  return value;
}
