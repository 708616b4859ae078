import * as fs from "node:fs/promises";
import { normalize } from "node:path";
import { defineCapability, ToolError, Type } from "rho:plugin";

const MAX_CHARS = 200;

async function readProtected(): Promise<string[]> {
  const text = await fs.readFile("PROTECTED", "utf8").catch(() => "");
  return text.split("\n").filter((line) => line !== "" && !line.startsWith("#"));
}

export default defineCapability({
  name: "protect",
  version: "1.0.0",
  description: "Keeps an agent from writing generated, protected or locked files",
  permissions: { read: ["PROTECTED", "PROTECTED.local"] },
  setup(ctx) {
    ctx.tool({
      name: "file_lock",
      description: "Locks a file against writing, or unlocks it",
      parameters: Type.Object({ path: Type.String(), isLocked: Type.Boolean({ default: true }) }),
      examples: [{ input: { path: "a.ts" }, output: "Done" }],
      async run({ path, isLocked }, call) {
        if (isLocked) await call.storage.set(`lock:${path}`, true);
        else await call.storage.delete(`lock:${path}`);
        return "Done";
      },
    });

    ctx.gate(["write"], ({ input }) => {
      if (input.path.endsWith(".gen.ts")) throw new ToolError("That file is generated.");
      if (input.content.length > MAX_CHARS) throw new ToolError("That is too long.");
    });

    ctx.gate(["write", "edit"], async ({ input }, call) => {
      const path = normalize(input.path);
      const folders = await readProtected();
      if (folders.some((folder) => path.startsWith(folder))) throw new ToolError(`${path} is protected.`);
      if (await call.storage.get(`lock:${path}`)) throw new ToolError(`${path} is locked.`);
    });
  },
});
