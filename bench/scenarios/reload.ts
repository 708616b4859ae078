import { once } from "node:events";
import { isDeepStrictEqual } from "node:util";
import { median, race } from "../measure.ts";
import { startMcpServer } from "../peers/mcp.ts";
import { Project } from "../project.ts";
import type { Row } from "../table.ts";
import { ADD } from "../tools.ts";

const GIVE_UP_MS = 30_000;

export async function measure(): Promise<Row[]> {
  const project = new Project({ add: ADD }).approve();
  const activations = new EventTarget();
  await using rho = await project.open({
    watch: true,
    approve: "all",
    capabilities: [
      {
        name: "listener",
        setup: (ctx) => void ctx.on("generation.activated", () => activations.dispatchEvent(new Event("activated"))),
      },
    ],
  });
  const { input, output } = ADD.example;

  let patch = 0;
  async function saveAndCall(): Promise<boolean> {
    const activated = once(activations, "activated", { signal: AbortSignal.timeout(GIVE_UP_MS) });
    const source = `({ a, b }) => ({ sum: a + b, patch: ${++patch} })`;
    project.save("add", { ...ADD, source }, `1.0.${patch}`);
    await activated;
    return isDeepStrictEqual(await rho.call("add", input), { ok: true, output: { sum: 3, patch } });
  }

  let server = await startMcpServer();
  await using _last = { [Symbol.asyncDispose]: () => server[Symbol.asyncDispose]() };
  async function restartAndCall(): Promise<unknown> {
    await server[Symbol.asyncDispose]();
    server = await startMcpServer();
    return server.add(input);
  }

  const ms = await race(
    { rho: { run: saveAndCall, gives: true }, mcp: { run: restartAndCall, gives: output } },
    { warmUp: 2, rounds: 11 },
  );
  return [
    {
      what: "From a save to its new result",
      rho: median(ms.rho),
      beside: "restarting an MCP stdio server",
      peer: median(ms.mcp),
      unit: "ms",
      target: 0.75,
    },
  ];
}
