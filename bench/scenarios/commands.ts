import { median, race } from "../measure.ts";
import { node, Project } from "../project.ts";
import type { Row } from "../table.ts";
import { ADD } from "../tools.ts";

export async function measure(): Promise<Row[]> {
  const project = new Project({ add: ADD }).approve();
  const { input, output } = ADD.example;
  const ms = await race(
    {
      node: { run: () => node(["-e", "0"]), gives: "" },
      help: { run: () => project.command("--help").startsWith("Usage: rho"), gives: true },
      status: { run: () => project.command("status").includes("1.0.0"), gives: true },
      call: { run: () => JSON.parse(project.command("call", "add", JSON.stringify(input))), gives: output },
    },
    { warmUp: 1, rounds: 15 },
  );
  const besideNode = { beside: "`node -e 0`", peer: median(ms.node), unit: "ms" } as const;
  return [
    { what: "`rho --help`", rho: median(ms.help), ...besideNode, target: 3 },
    { what: "`rho status`", rho: median(ms.status), ...besideNode, target: 3 },
    { what: "`rho call`, from a cold start", rho: median(ms.call), ...besideNode, target: 8 },
  ];
}
