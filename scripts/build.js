// Builds dist/. Plain JavaScript, because npm runs it under whichever Node is installing rho.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { buildGuest } from "./build-guest.js";

const root = fileURLToPath(new URL("..", import.meta.url));
const dist = join(root, "dist");

/** @satisfies {import("esbuild").BuildOptions} */
const forNode = { absWorkingDir: root, bundle: true, platform: "node", target: "node24", logLevel: "warning" };

rmSync(dist, { recursive: true, force: true });
await Promise.all([
  buildGuest(root, join(dist, "guest")),
  build({ ...forNode, entryPoints: ["sandbox/worker/main.ts"], outfile: "dist/worker.cjs", format: "cjs" }),
  build({
    ...forNode,
    entryPoints: { index: "app/index.ts", cli: "frontends/cli/main.ts" },
    outdir: "dist",
    format: "esm",
    splitting: true,
    // These bring a binary or load files of their own. The rest is bundled, which makes a start much quicker.
    external: ["esbuild", "typescript", "pino", "undici", "@earendil-works/*"],
    banner: {
      js: 'import { createRequire as __createRequire } from "node:module"; const require = __createRequire(import.meta.url);',
    },
  }),
]);
