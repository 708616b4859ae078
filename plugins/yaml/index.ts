// An example of using an npm package, and of writing files. A plugin that is a folder lists packages in its
// package.json: rho installs and bundles them when it is proposed, and rho.lock pins them.
import { readFile, writeFile } from "node:fs/promises";
import { defineCapability, ToolError, Type } from "rho:plugin";
import type { Document } from "yaml";
import { Digits } from "./format.ts";
import { isEmpty, type Key, parse, Reader } from "./read.ts";
import { setValue } from "./set.ts";

const MAX_NOTES = 50;
const NUMBER = /^[-+]?(0[box][\da-f_]+|(\d[\d_]*\.?\d*|\.\d+)(e[-+]?\d+)?|\.inf|\.nan)$/i;

/** Returns the byte order mark apart from the text, since the yaml package would count it as a column. */
async function load(file: string): Promise<{ mark: string; text: string }> {
  const bytes = await readFile(file); // A missing or forbidden file fails the call, and is no crash.
  try {
    const text = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
    return text.startsWith("\ufeff") ? { mark: "\ufeff", text: text.slice(1) } : { mark: "", text };
  } catch {
    throw new ToolError(`${file} is not UTF-8. Save it as UTF-8.`);
  }
}

/** Returns the index `asked`, or else that of the only document that has content, or that has `keys`. */
function chooseDocument(file: string, documents: Document.Parsed[], keys: Key[], asked?: number): number {
  const remedy = `Give "document", from 0 to ${Math.max(documents.length - 1, 0)}.`;
  if (asked && asked >= documents.length) throw new ToolError(`${file} has no document ${asked}. ${remedy}`);
  if (asked !== undefined || documents.length < 2) return asked ?? 0;
  const filled = [...documents.keys()].filter((index) => !isEmpty(documents[index].contents));
  const having = filled.filter((index) => new Reader(documents[index]).find(keys) !== undefined);
  if (filled.length === 1 || having.length === 1) return having[0] ?? filled[0];
  throw new ToolError(`${file} has ${documents.length} documents, and ${having.length} have those keys. ${remedy}`);
}

/** The optional fields of a result, each present only if there is something to say. */
function extras(document: number | undefined, notes: string[]): { document?: number; notes?: string[] } {
  const more = notes.length > MAX_NOTES ? [`and ${notes.length - MAX_NOTES} more`] : [];
  return { document, notes: notes.length > 0 ? [...notes.slice(0, MAX_NOTES), ...more] : undefined };
}

/** Turns errors about odd input into ToolErrors. They would otherwise count as crashes. */
function withToolErrors<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new ToolError(error.message);
  }
}

const Keys = Type.Array(Type.Union([Type.String(), Type.Integer({ minimum: 0 })]), {
  description: 'The way to the value, such as ["services", "web", "ports", 0]',
});

const DocumentIndex = Type.Optional(
  Type.Integer({
    minimum: 0,
    description: "Which of several documents, from 0. By default, the one that has the keys.",
  }),
);

const COMPOSE = "services:\n  web:\n    image: app:1 # Keep in step with CI\n    ports: [80]\n";

export default defineCapability({
  name: "yaml",
  version: "1.1.0",
  description: "Reads and changes values in YAML files, and leaves the rest of the file as it is",
  permissions: {
    // A wildcard never matches a leading dot, so a folder like .github has to be named. Workflows run code, so the
    // plugin may read them but not write them.
    read: ["**/*.{yaml,yml}", ".github/**/*.{yaml,yml}"],
    write: ["**/*.{yaml,yml}"],
  },
  setup(ctx) {
    ctx.tool({
      name: "yaml_get",
      description:
        "Reads one value of a YAML file as JSON, or with no keys the whole file. A number that JSON would write in another way, such as 0644 or 3.10, is given as text.",
      parameters: Type.Object({ file: Type.String(), keys: Type.Optional(Keys), document: DocumentIndex }),
      examples: [
        {
          files: { "compose.yml": COMPOSE },
          input: { file: "compose.yml", keys: ["services", "web"] },
          output: { value: { image: "app:1", ports: [80] } },
        },
        { files: { "compose.yml": COMPOSE }, input: { file: "compose.yml", keys: ["db"] }, error: "has nothing at" },
        { files: { "bad.yml": "a: [" }, input: { file: "bad.yml" }, error: "not valid YAML" },
        { files: { "a.yml": "mode: 0644" }, input: { file: "a.yml", keys: ["mode"] }, output: { value: "0644" } },
      ],
      async run({ file, keys = [], document }) {
        const { text } = await load(file);
        return withToolErrors(() => {
          const documents = parse(text, file);
          const index = chooseDocument(file, documents, keys, document);
          const reader = new Reader(documents[index]);
          const found = reader.find(keys);
          if (found === undefined) throw new ToolError(`${file} has nothing at ${JSON.stringify(keys)}.`);
          const value = reader.toJson(found, keys);
          return { value, ...extras(documents.length > 1 ? index : undefined, reader.notes) };
        });
      },
    });

    ctx.tool({
      name: "yaml_set",
      description: "Sets or adds one value in a YAML file. Every other byte stays, with comments, quotes and indents.",
      parameters: Type.Object({
        file: Type.String(),
        keys: Keys,
        value: Type.Unknown(),
        document: DocumentIndex,
        asNumber: Type.Optional(Type.Boolean({ description: 'Write text such as "0755" or a long id without quotes' })),
      }),
      examples: [
        {
          files: { "compose.yml": COMPOSE },
          input: { file: "compose.yml", keys: ["services", "web", "image"], value: "app:2" },
          written: { "compose.yml": COMPOSE.replace("app:1", "app:2") },
        },
      ],
      async run({ file, keys, value, document, asNumber }) {
        if (keys.length === 0) throw new ToolError("Give at least one key.");
        if (asNumber && !NUMBER.test(String(value)))
          throw new ToolError("With asNumber, the value must be a number's text.");
        const { mark, text } = await load(file);
        const { written, ...result } = withToolErrors(() => {
          const documents = parse(text, file);
          const index = chooseDocument(file, documents, keys, document);
          const shownIndex = documents.length > 1 ? index : undefined;
          const change = { index, keys, value: asNumber ? new Digits(String(value)) : value };
          const { text: written, notes } = setValue(text, documents, change);
          return { written, file, ...extras(shownIndex, notes) };
        });
        if (written !== text) await writeFile(file, mark + written);
        return result;
      },
    });
  },
});
