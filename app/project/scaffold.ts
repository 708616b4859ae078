// `rho init` and `rho new`: write the plugins folder, and a first plugin.
import { copyFileSync, existsSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { RhoError } from "../../base/errors.ts";
import { INSTALLATION, packageFolder } from "../../base/installation.ts";
import type { Shipped } from "../../generations/add/add.ts";
import { isPluginName } from "../../sandbox/compile/snapshot.ts";
import { TYPE_RULES } from "../../sandbox/compile/type-rules.ts";
import type { Project } from "./project.ts";

export type { Shipped };

/** Lists the plugins that come with rho, and how each compares with the project's plugin of that name. */
export const listShipped = async ({ folder }: Project): Promise<Shipped> =>
  (await import("../../generations/add/add.ts")).shipped(folder);

/** The folder of types for an editor. It links to this machine's copy of rho, so git ignores it. */
const TYPES = ".types";

const EDITOR_CONFIG = {
  compilerOptions: {
    ...TYPE_RULES,
    noImplicitAny: false,
    target: "esnext",
    module: "preserve",
    lib: ["esnext", "dom"],
    typeRoots: ["./node_modules/@types"],
  },
  files: ["./rho.d.ts"],
  include: ["../**/*"],
};

const json = (value: object): string => `${JSON.stringify(value, null, 2)}\n`;

/** Makes the plugins folder, with the types of `rho:plugin` for an editor. A tsconfig.json that is there is kept. */
export function init({ folder }: Project): { folder: string } {
  const types = join(folder, TYPES);
  rmSync(types, { recursive: true, force: true });
  for (const name of ["typebox", "@types/node"]) {
    const link = join(types, "node_modules", name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(packageFolder(name), link);
  }
  copyFileSync(join(INSTALLATION, "sandbox/contract.d.ts"), join(types, "rho.d.ts"));
  writeFileSync(join(types, "tsconfig.json"), json(EDITOR_CONFIG));
  writeFileSync(join(types, ".gitignore"), "*\n");
  const config = join(folder, "tsconfig.json");
  if (!existsSync(config)) writeFileSync(config, json({ extends: `./${TYPES}/tsconfig.json` }), { flag: "wx" });
  return { folder };
}

const template = (
  name: string,
  tool: string,
): string => `import { defineCapability, ToolError, Type } from "rho:plugin";

export default defineCapability({
  name: ${JSON.stringify(name)},
  version: "1.0.0",
  description: "Greets someone",
  // Nothing is allowed unless it is listed, as in { read: ["docs/**"], net: ["api.github.com"] }.
  permissions: {},
  setup(ctx) {
    ctx.tool({
      name: "${tool}",
      description: "Greets someone by name",
      parameters: Type.Object({ name: Type.String({ default: "world" }) }),
      examples: [
        { input: { name: "Ada" }, output: "Hello, Ada!" },
        { input: { name: "" }, error: "is empty" },
      ],
      run({ name }) {
        if (!name) throw new ToolError("The name is empty."); // An expected failure. Any other throw is a crash.
        return \`Hello, \${name}!\`;
      },
    });
  },
});
`;

function toToolName(plugin: string): string {
  const letters = plugin.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
  const name = letters.replace(/[^a-z0-9]+/g, "_").replace(/_$/, "");
  return (/^[a-z]/.test(name) ? name : `tool_${name}`).slice(0, 64);
}

export function newPlugin(project: Project, given: string): { plugin: string; tool: string; file: string } {
  const plugin = given.normalize("NFC").replace(/\.ts$/, "");
  if (!isPluginName(plugin)) {
    throw new RhoError("invalid_name", {
      problem: `A plugin can't be named ${JSON.stringify(given)}.`,
      remedy: "Use letters, digits and hyphens, like word-count.",
    });
  }
  const taken = ["", ".ts", ".js"].map((end) => join(project.folder, plugin + end)).find((path) => existsSync(path));
  if (taken)
    throw new RhoError("name_taken", { problem: `${taken} is there already.`, remedy: "Choose another name." });
  if (!existsSync(join(project.folder, TYPES))) init(project);
  const [file, tool] = [join(project.folder, `${plugin}.ts`), toToolName(plugin)];
  writeFileSync(file, template(plugin, tool), { flag: "wx" });
  return { plugin, tool, file };
}
