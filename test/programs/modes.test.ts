import { rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { Playback } from "../../sandbox/effects/playback.ts";
import { replay } from "../../sandbox/effects/programs/replay.ts";
import { emptyRecording } from "../../sandbox/effects/recording.ts";
import { project } from "../support/rho.ts";
import { open } from "../trial/support.ts";

const top = 'import { execSync, spawn } from "node:child_process"; import { once } from "node:events";';
const permissions = { exec: ["cat", "git", "tr"] };
const t = await open(project({ "a.txt": "text", "out/a": "" }, "my projé"));
afterAll(async () => {
  await t.close();
  t[Symbol.dispose]();
});

test("a grant that can't take effect is refused when it is proposed", async () => {
  const write = [".git/**", "**/Node_Modules/.cache/**", "{docs,.rho}/**", "rho.lock", ".husky/*", "CLAUDE.md", "out"];
  const useful = ["**", "docs/CLAUDE.md", ".github/**", "app/(shop)/**"];
  const others = {
    read: [".", "*.+(ts|js)", "src\\**"],
    net: ["localhost", "example.com:0"],
    exec: ["cd"],
    tools: ["bash", "work"],
  };
  t.save({ name: "writer", permissions: { read: [".git/HEAD"], write: [...write, ...useful] }, put: "return 1;" });
  t.save({ permissions: { ...others, secrets: { TOKEN: [] } }, work: "return 1;" });
  const { problems } = await t.rho.propose();
  rmSync(join(t.plugins, "writer.ts"));
  const refused = problems.map(({ message }) => /^The permission "(.*?)" can't take effect/.exec(message)?.[1]);
  expect(refused.sort()).toEqual([...write, ...Object.values(others).flat(), "TOKEN"].sort());
  expect(problems.find(({ message }) => message.includes('".git/**"')).message).toContain('exec: ["git"]');
});

test("examples, trials and replays serve node:child_process", async () => {
  const work = (line, word) => `if (input.talk) {
      const child = spawn("cat"); child.stdin.write("a"); await once(child.stdout, "data");
      child.stdin.end("b"); await once(child, "close"); return "talked";
    }
    const child = spawn("tr", ["a-z", "\\\\377"]); child.stdin.end("${word}");
    const printed = child.stdout.toArray();
    return [${line}, Buffer.concat(await printed).toString("hex")];`;
  const commands = { "cat a.txt": { stdout: "canned" }, "tr a-z \\377": { stdout: "A" } };
  const example = { commands, input: {}, output: ["canned", "41"] };
  const first = work(`String(execSync("cat 'a.txt'"))`, "ab");
  t.save({ permissions, top, example, work: first });
  expect(JSON.stringify(await t.rho.call("plugin_try", { tool: "work" }))).toContain("This trial may not run cat");

  const version = (number, body) => ({ version: number, permissions, top, example, work: body });
  await t.install(version("1.0.0", work('(await call.exec("cat", ["a.txt"])).stdout', "ab")));
  expect(await t.output("work")).toEqual(["text", "ffff"]);
  await t.output("work", { talk: true });
  const differences = async (number, word) => {
    const { calls } = (await t.reviewed(version(number, work('String(execSync("cat a.txt"))', word)))).replay;
    return calls.map((call) => call.differences[0].text).sort();
  };
  // The record can't repeat a conversation, or answer other input, so those programs run again.
  expect(await differences("1.0.1", "ab")).toEqual([]);
  expect(await differences("1.0.2", "abc")).toEqual([`on today's project, output[1] was "ffff", and is now "ffffff"`]);
});

test("a command that the first release recorded still replays", async () => {
  const answers = [{ asked: 'run git log "a b" in src with text', value: { code: 1, stdout: "out", stderr: "" } }];
  const playback = new Playback(
    { permissions: { write: [], net: [] } },
    { root: "/project" },
    { ...emptyRecording(), answers },
  );
  const printed = [];
  const pipes = { onStart() {}, onOutput: (...output) => void printed.push(output.map(String)) };
  const command = { program: "git", args: ["log", "a b"], cwd: "src", stdin: "text", names: ["git"] };
  expect([await replay(playback)({ ...command, ...pipes }), printed]).toEqual([{ code: 1 }, [["stdout", "out"]]]);
});
