/** A plugin whose tool runs the first or the second body of each case. */
export const toVersion = (parts, cases, side) => ({
  ...parts,
  version: `1.0.${side}`,
  work: Object.entries(cases)
    .map(([name, both]) => `if (input.do === "${name}") { ${both[side]} }`)
    .join("\n"),
});

/**
 * Approves a tool that runs the first body of each case, calls each case once, runs `meanwhile`, and gives the review of
 * a version that runs the second bodies.
 */
export async function reviewCases(t, parts, cases, meanwhile = () => {}) {
  await t.install(toVersion(parts, cases, 0));
  for (const name of Object.keys(cases)) await t.output("work", { do: name });
  await meanwhile();
  return t.reviewed(toVersion(parts, cases, 1));
}

/** Gives the verdict and the differences of each case that isn't the same. */
export const verdictsOf = ({ calls }) =>
  Object.fromEntries(
    calls.map(({ input, verdict, differences }) => [input.do, [verdict, ...differences.map(({ text }) => text)]]),
  );
