// The files, the plugin and the scripted model of `rho demo`.
import type { ServiceOptions } from "../../../app/options.ts";

export const PROMPT = "write a tool that counts the words in docs/ and use it";
export const PLUGIN_FILE = "word-count.ts";

export const DOCS = {
  "docs/intro.md": "rho lets an agent write its own tools.\n",
  "docs/usage.md": "Propose a plugin, read the review, approve it and call it.\n",
  "docs/draft.md": "This page is <!-- not finished\n",
};

function source(version: string, helper: string, text: string): string {
  return `import { readdir, readFile } from "node:fs/promises";
import { defineCapability, Type } from "rho:plugin";
${helper}
export default defineCapability({
  name: "word-count",
  version: "${version}",
  description: "Counts words in the project's docs",
  permissions: { read: ["docs/**"] },
  limits: { timeoutMs: 1000 },
  setup(ctx) {
    ctx.tool({
      name: "word_count",
      description: "Counts the words in one file, or in all of docs/",
      parameters: Type.Object({ path: Type.Optional(Type.String()) }),
      examples: [{ files: { "docs/a.md": "one two" }, output: { words: 2 } }],
      async run({ path }) {
        const paths = path ? [path] : (await readdir("docs")).map((name) => \`docs/\${name}\`);
        let words = 0;
        for (const file of paths) {
          const text = ${text};
          words += text.match(/\\S+/g)?.length ?? 0;
        }
        return { words };
      },
    });
  },
});
`;
}

const [WRONG, RIGHT] = ["await readFile(file)", 'await readFile(file, "utf8")'];

/** The bug in version 2: this loops for ever on a comment that is never closed. */
const WITHOUT_COMMENTS = `
function withoutComments(text: string): string {
  while (text.includes("<!--")) text = text.replace(/<!--.*?-->/s, "");
  return text;
}
`;

export const VERSION_2: string = source("2.0.0", WITHOUT_COMMENTS, `withoutComments(${RIGHT})`);

/** The scripted model. Its last reply quotes the tool's real results. */
export const script: NonNullable<ServiceOptions["script"]> = ({ index, results }) => {
  const last = results.at(-1);
  const propose = { tool: "plugin_propose", input: { note: "You asked for the number of words in docs/." } };
  switch (index) {
    case 0:
      return { text: "I have no tool for that, so I will write one.", calls: [{ tool: "plugin_guide", input: {} }] };
    case 1:
      return {
        calls: [{ tool: "plugin_write", input: { path: PLUGIN_FILE, content: source("1.0.0", "", WRONG) } }, propose],
      };
    case 2:
      return {
        text: "Without an encoding, readFile gives bytes. I will fix that.",
        calls: [{ tool: "plugin_edit", input: { path: PLUGIN_FILE, old: WRONG, new: RIGHT } }, propose],
      };
    case 3:
      return { calls: [{ tool: "plugin_wait", input: { seconds: 3600 } }] };
    case 4:
      if (!last?.text.includes('"source":"active"')) return { text: "It was not approved, so I can't use it." };
      return {
        calls: [
          { tool: "word_count", input: { path: "docs/intro.md" } },
          { tool: "word_count", input: { path: "docs/usage.md" } },
        ],
      };
    default: {
      if (results.some(({ isError }) => isError)) return { text: "The tool failed." };
      const [intro, usage] = results.map(({ text }) => JSON.parse(text).words);
      return { text: `The two finished pages have ${intro} and ${usage} words.` };
    }
  }
};
