// The maintenance commands, through the built command. Their rules are tested in test/history.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { plugin, project } from "../support/rho.ts";

test("a person approves a part, disables it, restores its old source and prunes", async () => {
  using at = project();
  const run = async (...args) => {
    const { status, stdout, stderr } = await at.cli(...args);
    expect(status, stderr).toBe(0);
    return stdout;
  };
  const approve = async (...flags) => {
    await run("propose");
    await run("approve", "--digest", (await at.json("review")).digest, ...flags);
  };
  const first = plugin("kept", 'return "one";');
  at.save("kept.ts", first);
  at.save("left.ts", plugin("left", 'return "unapproved";'));
  await approve("--only", "kept");
  expect(await run("call", "kept", "{}")).toBe("one\n");
  expect(await at.json("call", "left", "{}")).toMatchObject({ ok: false, error: { code: "unknown_tool" } });

  await run("disable", "kept");
  expect(await at.json("call", "kept", "{}")).toMatchObject({ ok: false, error: { code: "paused" } });
  await run("enable", "kept");
  expect(await run("call", "kept", "{}")).toBe("one\n");

  const unproposed = plugin("kept", 'return "two";');
  at.save("kept.ts", unproposed);
  const { saved } = await at.json("restore", "kept", "1");
  expect(readFileSync(join(at.plugins, "kept.ts"), "utf8")).toBe(first);
  expect(readFileSync(join(at.root, saved, "kept.ts"), "utf8")).toBe(unproposed);

  expect(await at.json("gc", "--keep", "1")).toMatchObject({ builds: 0 });
  expect(await run("call", "kept", "{}")).toBe("one\n");
});
