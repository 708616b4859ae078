import { join } from "node:path";
import { build } from "esbuild";
import { expect, test } from "vitest";

test("the entry point loads no service, no large view and no slow module of Node's before a command runs", async () => {
  const { metafile } = await build({
    absWorkingDir: join(import.meta.dirname, "../.."),
    entryPoints: ["frontends/main.ts"],
    bundle: true,
    platform: "node",
    format: "esm",
    packages: "external",
    write: false,
    metafile: true,
    plugins: [
      {
        name: "skip-lazy-imports",
        setup: (bundler) =>
          bundler.onResolve({ filter: /./ }, ({ kind }) => (kind === "dynamic-import" ? { external: true } : null)),
      },
    ],
  });
  const loaded = Object.values(metafile.inputs).flatMap(({ imports }) =>
    imports.filter(({ kind, external, path }) => kind !== "dynamic-import" && !(external && path.startsWith("."))),
  );
  const slow = /^(node:(crypto|child_process|readline|sqlite|http)|app\/)|\/views\//;
  const found = new Set(loaded.map(({ path }) => path).filter((path) => slow.test(path)));
  expect([...found].sort()).toEqual(["app/options.ts", "frontends/shared/views/failure.ts"]);
});
