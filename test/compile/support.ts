import { mkdirSync, rmSync } from "node:fs";
import { afterAll, expect } from "vitest";
import { toRunnable } from "../../sandbox/build.ts";
import { Compiler } from "../../sandbox/compile/compiler.ts";
import { snapshotFolder } from "../../sandbox/compile/snapshot.ts";
import { startSandbox } from "../support/sandbox.ts";
import { writeFiles } from "../support/scratch.ts";
import { startRegistry } from "./registry.ts";

/** The source of a plugin with one tool, `probe`. Each part is on a line of its own, whose number is in `LINE`. */
export function plugin({
  name = "demo",
  top = "",
  fields = "",
  setup = "",
  tool = 'name: "probe", description: "Probes",',
  parameters = "Type.Object({})",
  examples = "{}",
  body = "return 1;",
} = {}) {
  return `import { defineCapability, ToolError, Type } from "rho:plugin";
${top}
export default defineCapability({
  name: "${name}", version: "1.0.0", description: "A demo",
  ${fields}
  setup(ctx) {
    ${setup}
    ctx.tool({ ${tool}
      parameters: ${parameters},
      examples: [${examples}],
      async run(input, call) {
        ${body}
      },
    });
  },
});
`;
}

export const LINE = { top: 2, name: 4, fields: 5, setup: 7, tool: 8, examples: 10, body: 12 };

/** Starts one compiler for a test file. Each plugin goes through every step, starting from files on disk. */
export function startCompiler() {
  const box = startSandbox();
  const compiler = new Compiler(box.sandbox);
  afterAll(async () => {
    await compiler[Symbol.asyncDispose]();
    await box[Symbol.asyncDispose]();
  });

  /** `given` is the text of demo.ts, or the files of the plugins folder. */
  async function compile(given, options = undefined) {
    rmSync(box.plugins, { recursive: true });
    mkdirSync(box.plugins);
    writeFiles(box.plugins, typeof given === "string" ? { "demo.ts": given } : given);
    const [[, snapshot]] = snapshotFolder(box.plugins, box.sandbox.bounds);
    return Array.isArray(snapshot) ? { problems: snapshot } : compiler.compile(snapshot, options);
  }

  return {
    ...box,
    async accepted(given, options = undefined) {
      const { build, problems } = await compile(given, options);
      expect(problems).toBeUndefined();
      return build;
    },
    async refused(given, options = undefined) {
      const { problems } = await compile(given, options);
      expect(problems, "it was accepted").toBeDefined();
      return problems;
    },
    callBuild: (build, input = {}) => box.call(toRunnable(build), { input }),
  };
}

/** A problem whose message has each of `phrases`. */
export const problem = (code, file, line, ...phrases) => ({
  plugin: expect.any(String),
  code,
  file,
  line,
  message: expect.stringMatching(new RegExp(phrases.map(RegExp.escape).join(".*"), "s")),
});

/** The files of a folder plugin that lists `dependencies` in its package.json, one per line from line 3. */
export const withPackages = (dependencies, parts = {}, manifest = {}) => ({
  "demo/package.json": JSON.stringify({ dependencies, ...manifest }, null, 2),
  "demo/index.ts": plugin(parts),
});

/** The parts of a plugin whose one example expects `expression` to give `output`. */
export const giving = (top, expression, output) => ({
  top,
  body: `return ${expression};`,
  examples: JSON.stringify({ output }),
});

/** A compiler whose user's ~/.npmrc names a registry on loopback. */
export async function startCompilerWithRegistry() {
  const registry = await startRegistry();
  afterAll(() => registry.close());
  const box = startCompiler();
  writeFiles(box.base, { ".npmrc": `registry=${registry.url}\n` });
  return { ...box, registry };
}
