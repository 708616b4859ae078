import { createHash } from "node:crypto";
import { gunzipSync, gzipSync } from "node:zlib";
import { median, race } from "../measure.ts";
import { Project } from "../project.ts";
import type { Row } from "../table.ts";
import type { Work } from "../tools.ts";

/** Makes `megabytes` of log lines, in `text`. It repeats only after 64 KB, which is further back than gzip looks. */
const TEXT = `const lines = Array.from({ length: 2000 }, (_, line) => "GET /items/" + ((line * 7919) % 10007) + " 200 in " + (line % 97) + " ms, by user " + (line % 13));
    const text = Buffer.alloc(megabytes * 1e6, lines.join("\\n"));`;

const GZIP: Work = {
  imports: 'import { gunzipSync, gzipSync } from "node:zlib";',
  source: `({ megabytes }) => {
    ${TEXT}
    return { isSame: gunzipSync(gzipSync(text)).equals(text) };
  }`,
  fields: ["megabytes"],
  example: { input: { megabytes: 0 }, output: { isSame: true } },
};

const SHA: Work = {
  imports: 'import { createHash } from "node:crypto";',
  source: `({ megabytes }) => {
    ${TEXT}
    const hash = createHash("sha256");
    for (let round = 0; round < 10; round++) hash.update(text);
    return { start: hash.digest("hex").slice(0, 8) };
  }`,
  fields: ["megabytes"],
  example: { input: { megabytes: 0 }, output: { start: "e3b0c442" } },
};

export async function measure(): Promise<Row[]> {
  await using rho = await new Project({ gzip: GZIP, sha: SHA }).approve().open();

  async function besideNode(what: string, name: string, { source }: Work): Promise<Row> {
    const input = { megabytes: 10 };
    const plain = new Function("createHash", "gunzipSync", "gzipSync", `return ${source}`)(
      createHash,
      gunzipSync,
      gzipSync,
    );
    const output = plain(input);
    const ms = await race(
      {
        rho: { run: () => rho.call(name, input), gives: { ok: true, output } },
        node: { run: () => plain(input), gives: output },
      },
      { warmUp: 2, rounds: 11 },
    );
    return { what, beside: "plain Node", rho: median(ms.rho), peer: median(ms.node), unit: "ms", target: 1.5 };
  }

  return [
    await besideNode("gzip and gunzip of 10 MB", "gzip", GZIP),
    await besideNode("SHA-256 of 100 MB", "sha", SHA),
  ];
}
