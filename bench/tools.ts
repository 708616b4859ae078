// The work that is measured. Every contestant runs the same function, which reaches it as source text.

export interface Work {
  /** A function of the input, in JavaScript that is also valid TypeScript. */
  source: string;
  /** The import statements for what `source` needs in scope. */
  imports?: string;
  /** The names of the input's fields, which are all numbers. */
  fields: string[];
  example: { input: object; output: unknown; files?: Record<string, string> };
  /** A host that it may reach. */
  net?: string;
}

export const ADD: Work = {
  source: "({ a, b }) => ({ sum: a + b })",
  fields: ["a", "b"],
  example: { input: { a: 1, b: 2 }, output: { sum: 3 } },
};

/** Strings, a map and a sort: what a tool that analyses text spends its time on. */
export const TALLY: Work = {
  source: `({ words }) => {
    const counts = new Map();
    for (let word = 0, state = 1; word < words; word++) {
      state = (state * 16807) % 2147483647;
      const key = "word" + (state % 4096);
      counts.set(key, (counts.get(key) ?? 0) + 1);
    }
    const [[top, count]] = [...counts].sort((a, b) => b[1] - a[1]);
    return { top, count };
  }`,
  fields: ["words"],
  example: { input: { words: 1 }, output: { top: "word423", count: 1 } },
};

/** Needs `readFile` in scope. */
export const READ: Work = {
  source: `async ({ files }) => {
    let chars = 0;
    for (let file = 0; file < files; file++) chars += (await readFile("data/" + file + ".txt", "utf8")).length;
    return { chars };
  }`,
  fields: ["files"],
  example: { files: { "data/0.txt": "abc" }, input: { files: 1 }, output: { chars: 3 } },
};

/** A plugin with one tool, both called `name`. It is written as the guide teaches, with TypeBox. */
export function pluginSource(
  name: string,
  { source, imports = "", fields, example, net }: Work,
  version = "1.0.0",
): string {
  return `${example.files ? 'import { readFile } from "node:fs/promises";' : ""}${imports}
import { defineCapability, Type } from "rho:plugin";

export default defineCapability({
  name: "${name}",
  version: "${version}",
  description: "Is measured",
  permissions: ${JSON.stringify({ read: example.files && ["data/**"], net: net && [net] })},
  setup(ctx) {
    ctx.tool({
      name: "${name}",
      description: "Is measured",
      parameters: Type.Object({ ${fields.map((field) => `${field}: Type.Number()`).join(", ")} }),
      examples: [${JSON.stringify(example)}],
      run: ${source},
    });
  },
});
`;
}
