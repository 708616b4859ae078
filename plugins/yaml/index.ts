// Shows an npm package, and writing files. A plugin that is a folder lists packages in its package.json: rho installs
// and bundles them when it is proposed, and rho.lock pins them.
import { readFile, writeFile } from "node:fs/promises";
import { defineCapability, ToolError, Type } from "rho:plugin";
import { isNode, parseDocument, visit } from "yaml";

async function load(file: string) {
  const text = await readFile(file, "utf8"); // A missing or forbidden file fails the call, and is no crash.
  const document = parseDocument(text);
  const [error] = document.errors;
  if (error) throw new ToolError(`${file} is not one valid YAML document: ${error.message}`);
  return { text, document };
}

/** What the package throws at odd input would count as a crash. */
function answering<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new ToolError(error.message);
  }
}

const Keys = Type.Array(Type.Union([Type.String(), Type.Integer({ minimum: 0 })]), {
  description: 'The way to the value, such as ["services", "web", "ports", 0]',
});

const COMPOSE = "services:\n  web:\n    image: app:1 # Keep in step with CI\n    ports: [80]\n";

export default defineCapability({
  name: "yaml",
  version: "1.0.0",
  description: "Reads and changes values in YAML files, keeping their comments",
  permissions: {
    // A wildcard never matches a leading dot, so a folder like .github has to be named. A workflow runs code, so
    // those are read and not written.
    read: ["**/*.{yaml,yml}", ".github/**/*.{yaml,yml}"],
    write: ["**/*.{yaml,yml}"],
  },
  setup(ctx) {
    ctx.tool({
      name: "yaml_get",
      description: "Reads one value of a YAML file as JSON, or with no keys the whole file",
      parameters: Type.Object({ file: Type.String(), keys: Type.Optional(Keys) }),
      examples: [
        {
          files: { "compose.yml": COMPOSE },
          input: { file: "compose.yml", keys: ["services", "web"] },
          output: { value: { image: "app:1", ports: [80] } },
        },
        { files: { "compose.yml": COMPOSE }, input: { file: "compose.yml", keys: ["db"] }, error: "has nothing at" },
        { files: { "bad.yml": "a: [" }, input: { file: "bad.yml" }, error: "not one valid YAML document" },
      ],
      async run({ file, keys = [] }) {
        const { document } = await load(file);
        const found = document.getIn(keys, true);
        if (found === undefined) throw new ToolError(`${file} has nothing at ${JSON.stringify(keys)}.`);
        return { value: answering(() => (isNode(found) ? found.toJS(document) : found)) };
      },
    });

    ctx.tool({
      name: "yaml_set",
      description: "Sets one value in a YAML file. Comments and order stay, and indents become two spaces.",
      parameters: Type.Object({ file: Type.String(), keys: Keys, value: Type.Unknown() }),
      examples: [
        {
          files: { "compose.yml": COMPOSE },
          input: { file: "compose.yml", keys: ["services", "web", "image"], value: "app:2" },
          written: { "compose.yml": COMPOSE.replace("app:1", "app:2") },
        },
      ],
      async run({ file, keys, value }) {
        if (keys.length === 0) throw new ToolError("Give at least one key.");
        const { text, document } = await load(file);
        const written = answering(() => {
          // A long ID elsewhere in the file would be written back rounded.
          visit(document, {
            Scalar(_, node) {
              if (typeof node.value === "number" && /^-?\d{16,}$/.test(node.source ?? ""))
                node.value = BigInt(node.source ?? "");
            },
          });
          document.setIn(keys, value);
          return document.toString({ lineWidth: 0, flowCollectionPadding: false });
        });
        await writeFile(file, text.includes("\r\n") ? written.replace(/\r?\n/g, "\r\n") : written);
        return { file };
      },
    });
  },
});
