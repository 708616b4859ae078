import { cpSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../../scripts/fresh.js";
import { scratchFolder, writeFiles } from "../setup/files.ts";
import { start } from "../support/rho.ts";

/** The built package, beside nothing but what a user's npm installs for it. */
function installed() {
  const manifest = readFileSync(join(ROOT, "package.json"), "utf8");
  const { dependencies, optionalDependencies } = JSON.parse(manifest);
  const names = Object.keys({ ...dependencies, ...optionalDependencies });
  const folder = scratchFolder({ "package.json": manifest });
  const filter = (path) => !path.includes("/.", ROOT.length);
  for (const part of ["bin", "dist", "sandbox/contract.d.ts"]) {
    cpSync(join(ROOT, part), join(folder, part), { recursive: true, filter });
  }
  for (const name of names) {
    writeFiles(folder, { [join("node_modules", name, "../.keep")]: "" });
    symlinkSync(join(ROOT, "node_modules", name), join(folder, "node_modules", name));
  }
  const env = { HOME: join(folder, "home"), TMPDIR: join(folder, "home") };
  return { folder, node: (...args) => start([process.execPath, ...args], { cwd: folder, env }).done };
}

test("every chunk loads, and the library's types check, with only the dependencies that users get", async () => {
  const { folder, node } = installed();
  const chunks = readdirSync(join(folder, "dist")).filter((name) =>
    /(?<!^html-thread|^pdf-reader|^worker|^database)\.c?js$/.test(name),
  );
  expect(chunks.filter((name) => /^(bedrock-converse-stream|openai-chatgpt)-/.test(name))).not.toEqual([]);
  writeFiles(folder, { "all.js": chunks.map((name) => `import "./dist/${name}";`).join("\n") });
  expect(await node("all.js")).toEqual({ status: 0, stdout: "", stderr: "" });

  const strictly = ["--noEmit", "--strict", "--module", "nodenext", "--target", "esnext", "--types", "node"];
  const checked = await node("node_modules/typescript/bin/tsc", ...strictly, "dist/types/app/index.d.ts");
  expect(checked).toMatchObject({ status: 0, stdout: "" });
});

test("compiled code is kept beside the code alone, and rho starts where it can't be", async () => {
  const [usual, blocked] = [installed(), installed()];
  writeFiles(blocked.folder, { "dist/.code-cache": "not a folder" });
  for (const { folder, node } of [usual, blocked]) {
    expect(await node("bin/rho.js", "--help")).toMatchObject({ status: 0, stderr: "" });
    expect(readdirSync(folder)).not.toContain("home");
  }
  expect(readdirSync(join(usual.folder, "dist/.code-cache"), { recursive: true }).length).toBeGreaterThan(1);
});
