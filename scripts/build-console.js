// Builds the console's page, which `rho console` serves file by file.
import { build } from "esbuild";

const PAGE = "frontends/console/page";

/**
 * @param {string} root
 * @param {string} outdir
 * @returns {Promise<import("esbuild").Metafile>}
 */
export async function buildConsole(root, outdir) {
  const { metafile } = await build({
    absWorkingDir: root,
    entryPoints: [
      { in: `${PAGE}/main.tsx`, out: "console" },
      { in: `${PAGE}/parsing/worker.ts`, out: "worker" },
      { in: `${PAGE}/styles/index.css`, out: "console" },
      { in: `${PAGE}/index.html`, out: "index" },
      { in: `${PAGE}/icon.svg`, out: "icon" },
    ],
    loader: { ".html": "copy", ".svg": "copy" },
    outdir,
    bundle: true,
    format: "esm",
    target: "es2024",
    minify: true,
    lineLimit: 200,
    logLevel: "warning",
    metafile: true,
  });
  return metafile;
}
