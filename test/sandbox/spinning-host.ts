// A host for a test to kill. It prints a line once it has one idle worker and one that V8 can't interrupt.

import { NO_EFFECTS } from "../../sandbox/effects/effects.ts";
import { Sandbox } from "../../sandbox/sandbox.ts";

const { bounds, env, build } = JSON.parse(process.argv[2]);
const sandbox = new Sandbox(bounds, env);
const run = (spin, approved, note) =>
  sandbox.run(
    { ...build, bundle: () => build.bundle },
    { type: "tool", name: "probe" },
    spin,
    { ...NO_EFFECTS, note },
    { approved },
  );

await run(false, false, () => {});
await run(true, true, () => console.log("spinning"));
