import { block, cyan, green, lines, red, type Text } from "../text.ts";

const COLOURS = new Map([
  ["+", green],
  ["-", red],
  ["@", cyan],
]);

/** Colours a unified diff. Each of its lines starts with a sign, so none can pass for a line of rho's own. */
export const diffView = (diff: string): Text =>
  lines(diff.split("\n").map((line) => COLOURS.get(line[0] ?? "")?.(block(line)) ?? block(line)));
