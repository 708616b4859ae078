#!/usr/bin/env node
// The launcher. Everything in bin/ runs on Node 20 to 26, and has no dependencies.
import { fileURLToPath } from "node:url";
import { isSupported } from "./locate.js";

if (isSupported(process.versions.node) && !process.env.RHO_NODE) {
  await import("./start.js");
} else {
  const [{ chooseNode }, { becomeProgram, exitOnFailure }] = await Promise.all([
    import("./node.js"),
    import("./child.js"),
  ]);
  const node = await chooseNode(process.env).catch(exitOnFailure);
  const start = fileURLToPath(new URL("start.js", import.meta.url));
  await becomeProgram(node, [start, ...process.argv.slice(2)]).catch(exitOnFailure);
}
