import { readFile } from "node:fs/promises";
import { median, race } from "../measure.ts";
import { Project } from "../project.ts";
import type { Row } from "../table.ts";
import { READ, TALLY, type Work } from "../tools.ts";

const FILES = 1000;

export async function measure(): Promise<Row[]> {
  const project = new Project({ tally: TALLY, gather: READ }).approve();
  for (let file = 0; file < FILES; file++) project.write(`data/${file}.txt`, `A line of file ${file}.\n`.repeat(10));
  process.chdir(project.root);
  await using rho = await project.open();

  async function besideNode(name: string, work: Work, input: object): Promise<Pick<Row, "rho" | "peer" | "unit">> {
    const plain: (input: object) => unknown = new Function("readFile", `return ${work.source}`)(readFile);
    const output = await plain(input);
    const ms = await race(
      {
        rho: { run: () => rho.call(name, input), gives: { ok: true, output } },
        node: { run: () => plain(input), gives: output },
      },
      { warmUp: 2, rounds: 11 },
    );
    return { rho: median(ms.rho), peer: median(ms.node), unit: "ms" };
  }

  const tally = await besideNode("tally", TALLY, { words: 400_000 });
  const read = await besideNode("gather", READ, { files: FILES });
  return [
    { what: "CPU-bound tool", beside: "plain Node", ...tally, target: 1.15 },
    { what: "Reading 1,000 small files", beside: "plain Node's `fs/promises`", ...read, target: 4 },
  ];
}
