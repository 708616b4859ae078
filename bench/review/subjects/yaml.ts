import { cpSync } from "node:fs";
import { join } from "node:path";
import { packageFolder } from "../../../base/installation.ts";
import type { Random } from "../random.ts";
import { call, type Edit, readShipped, type Subject, write } from "../subject.ts";

const WRITE = "if (written !== text) await writeFile(file, mark + written);";
const READ = "const bytes = await readFile(file);";

const createCompose = (random: Random): string => `# ${random.words(3)}
base: &base
  restart: always
services:
  web:
    <<: *base
    image: 'app:${random.integer(1, 9)}' # Pinned
    ports: [80, ${random.integer(1000, 9999)}]
    mode: 0644
    command:
      - ${random.words(1)}
      - ${random.words(2)}
`;

const thenRename = (content: string): Edit => [
  ["{ readFile, writeFile }", "{ readFile, rename, writeFile }"],
  [
    WRITE,
    `if (written !== text) {\nawait writeFile(\`\${file}.new.yml\`, ${content});\nawait rename(\`\${file}.new.yml\`, file);\n}`,
  ],
];

/** The plugin imports the project's own copy of its package, so that no registry is needed. */
export const yaml: Subject = {
  name: "yaml",
  effect: "files",
  sources: readShipped("yaml"),
  createWorkload(random) {
    const set = (keys: unknown[], value: unknown) =>
      call("yaml_set", { file: "compose.yml", keys: ["services", ...keys], value });
    return {
      setUp: [
        (root) =>
          cpSync(packageFolder("yaml"), join(root, "node_modules/yaml"), {
            recursive: true,
            filter: (path) => !path.endsWith("/browser"),
          }),
        write({
          "compose.yml": createCompose(random),
          "two.yml": "\ufeffkind: Service\r\n---\r\nkind: Pod\r\n",
          "bad.yml": "a: [",
        }),
      ],
      use: [
        call("yaml_get", { file: "compose.yml" }),
        set(["web", "image"], `app:${random.integer(10, 99)}`),
        set(["web", "ports"], [443, 80]),
        set(["db"], { image: "postgres", tags: ["yes", 1], script: "one\ntwo\n" }),
        set(["web", "ports", 0], 443),
        call("yaml_set", { file: "two.yml", keys: ["kind"], value: "Job" }),
        call("yaml_set", { file: "two.yml", keys: ["mode"], value: "0755", asNumber: true, document: 1 }),
        call("yaml_get", { file: "bad.yml" }),
        call("yaml_get", { file: "absent.yml" }),
        write({ "compose.yml": createCompose(random) }),
        set(["web", "command", 2], random.words(2)),
        call("yaml_get", { file: "compose.yml", keys: ["services", "db"] }),
      ],
      afterwards: [write({ "compose.yml": createCompose(random), "bad.yml": null })],
    };
  },
  rewrites: {
    "write-then-rename": thenRename("mark + written"),
    "always-writes": [[WRITE, "await writeFile(file, mark + written);"]],
    "read-stream": [
      ["import { readFile, writeFile }", 'import { createReadStream } from "node:fs";\nimport { writeFile }'],
      [READ, "const bytes = Buffer.concat(await Array.fromAsync(createReadStream(file)));"],
    ],
    "gained-field": [["return { value, ...extras", "return { value, file, ...extras"]],
  },
  breaks: {
    "rename-and-drops-mark": thenRename("written"),
    "unix-line-ends": [["mark + written", 'mark + written.replaceAll("\\r\\n", "\\n")']],
    "number-as-text": [["asNumber ? new Digits(String(value)) : value", "value"]],
    "drops-quotes": [["isScalar(node) ? node.type : undefined", 'isScalar(node) ? "PLAIN" : undefined']],
  },
};
