import { median, percentile, race } from "../measure.ts";
import { startMcpServer } from "../peers/mcp.ts";
import { startWorkerd } from "../peers/workerd.ts";
import { Project } from "../project.ts";
import type { Row } from "../table.ts";
import { ADD } from "../tools.ts";

export async function measure(): Promise<Row[]> {
  await using rho = await new Project({ add: ADD }).approve().open();
  await using workerd = await startWorkerd(ADD);
  await using mcp = await startMcpServer();
  const { input, output } = ADD.example;
  const ms = await race(
    {
      rho: { run: () => rho.call("add", input), gives: { ok: true, output } },
      workerd: { run: () => workerd.call("add", input), gives: output },
      mcp: { run: () => mcp.add(input), gives: output },
    },
    { warmUp: 15, rounds: 50, block: 200 },
  );
  const typical = { what: "Warm call, median", unit: "ms", rho: median(ms.rho) } as const;
  const slow = { what: "Warm call, 99th percentile", unit: "ms", rho: percentile(ms.rho, 99) } as const;
  const besideWorkerd = { beside: "workerd's dynamic worker", peer: median(ms.workerd) };
  return [
    { ...typical, ...besideWorkerd, target: 0.6 },
    { ...typical, beside: "MCP stdio server, no sandbox", peer: median(ms.mcp), target: 1.5 },
    { ...slow, ...besideWorkerd, peer: percentile(ms.workerd, 99), target: 1 },
  ];
}
