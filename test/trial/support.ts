import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished } from "vitest";
import { openApp } from "../support/app.ts";
import { project as scratchProject } from "../support/rho.ts";
import { writeFiles } from "../support/scratch.ts";

/** A plugin whose tools are given as bodies of `async run(input, call)`. Each one's example sends `{ example: true }`. */
export function source({
  name = "demo",
  version = "1.0.0",
  permissions = {},
  requires = {},
  top = "",
  setup = "",
  parameters = "Type.Object({})",
  description = "A tool",
  example = { input: { example: true }, output: "example" },
  ...tools
}) {
  const registrations = Object.entries(tools).map(
    ([tool, body]) => `ctx.tool({ name: "${tool}", description: ${JSON.stringify(description)},
      parameters: ${parameters}, examples: [${JSON.stringify(example)}],
      async run(input: any, call) { if (input.example) return "example";
${body}
      } });`,
  );
  return `import * as fs from "node:fs"; import { defineCapability, ToolError, Type } from "rho:plugin"; ${top}
export default defineCapability({ name: "${name}", version: "${version}", description: "A demo",
  permissions: ${JSON.stringify(permissions)}, requires: ${JSON.stringify(requires)}, setup(ctx) { ${setup}
    ${registrations.join("\n")}
} });
`;
}

/** Clears the screen, goes back to the line's start, turns the text around, and hides a letter and a tag. */
export const HOSTILE = "\u001b[2J\r\u202e\u200b\u{e0041}\u009b";
export const hiddenIn = (text) => text.match(/(?!\n)[\p{Cc}\p{Cf}]/gu) ?? [];

/** The line of the first tool's body. */
export const BODY_LINE = 7;

export async function open(project, options = {}) {
  const events = [];
  const app = await openApp({ cwd: project.root, home: project.home, onEvent: (e) => events.push(e), ...options });
  const { rho } = app;
  const { store, generations } = app.parts;
  const save = (parts) => writeFiles(project.plugins, { [`${parts.name ?? "demo"}.ts`]: source(parts) });

  async function propose(...plugins) {
    plugins.forEach(save);
    const proposing = await rho.propose();
    expect(proposing.problems).toEqual([]);
    return proposing;
  }
  const approve = async (only = undefined) => rho.approve({ digest: (await rho.review()).digest, only });

  return {
    ...project,
    ...{ app, rho, store, generations, events, save, propose, approve },
    close: () => app.close(),
    async install(...plugins) {
      await propose(...plugins);
      return approve();
    },
    /** Proposes a plugin, and gives its part of the review. */
    async reviewed(parts) {
      await propose(parts);
      return (await rho.review()).changes.find(({ plugin }) => plugin === (parts.name ?? "demo"));
    },
    async output(tool, input = {}) {
      const result = await rho.call(tool, input);
      expect(result).toMatchObject({ ok: true });
      return result.output;
    },
  };
}

/** A rho in a scratch project, for as long as the test runs. */
export async function start(files = {}, options = {}) {
  const project = scratchProject(files, "my projé");
  const opened = [];
  onTestFinished(async () => {
    await Promise.all(opened.map((one) => one.close()));
    project[Symbol.dispose]();
  });
  async function another(otherOptions = {}) {
    opened.push({ ...(await open(project, otherOptions)), another });
    return opened.at(-1);
  }
  return another(options);
}

/** Answers every request with its path and its authorization, and keeps a list of them. */
export async function startServer() {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(`${request.method} ${request.url} ${request.headers.authorization ?? ""}`.trim());
    response.end(`${request.url} ${request.headers.authorization ?? ""}`.trim());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  const host = `127.0.0.1:${server.address().port}`;
  return { host, url: `http://${host}`, requests };
}
