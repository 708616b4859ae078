// Runs rho in this process. The launcher has already checked that this version of Node is supported.
import { enableCompileCache } from "node:module";
import { fileURLToPath } from "node:url";
import { codeCacheDir, findIsolatedVm } from "./locate.js";

const root = fileURLToPath(new URL("..", import.meta.url));
const cli = new URL("../dist/cli.js", import.meta.url).href;

if (!findIsolatedVm(root, process.env)) {
  const { setUpIsolatedVm } = await import("./isolated-vm.js");
  await setUpIsolatedVm(process.env);
}

enableCompileCache(codeCacheDir(root));
const { main } = await import(cli).catch((error) => {
  if (error?.url !== cli) throw error;
  console.error(`rho: This copy is not built. Run \`npm install\` in ${root}`);
  process.exit(1);
});
await main(process.argv.slice(2));
