import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { Rho } from "../../app/index.ts";
import { median, race } from "../measure.ts";
import { Project } from "../project.ts";
import type { Row } from "../table.ts";
import { ADD, TALLY, type Work } from "../tools.ts";

const WAITING_CALLS = 20;
const WAIT_MS = 1000;
const QUICK = { input: ADD.example.input, gives: { ok: true, output: ADD.example.output } };

const SPIN: Work = {
  source: "({ ms }) => { for (const end = Date.now() + ms; Date.now() < end; ); return ms; }",
  fields: ["ms"],
  example: { input: { ms: 0 }, output: 0 },
};

const waitingOn = (host: string): Work => ({
  source: `async ({ ms }) => ms && (await fetch("http://${host}/")).status`,
  fields: ["ms"],
  example: { input: { ms: 0 }, output: 0 },
  net: host,
});

/** Times quick calls, one after another, for as long as `work` lasts. */
async function quickCallsDuring(rho: Rho, work: Promise<unknown>, restMs?: number): Promise<number[]> {
  let isOver = false;
  const over = work.finally(() => {
    isOver = true;
  });
  const quick = { run: () => rho.call("add", QUICK.input), gives: QUICK.gives };
  const timesMs: number[] = [];
  while (!isOver) timesMs.push(...(await race({ quick }, { warmUp: 0, rounds: 1, restMs })).quick);
  await over;
  return timesMs;
}

async function twoCores(rho: Rho): Promise<Row> {
  const tally = (): Promise<unknown> => rho.call("tally", { words: 1_000_000 });
  const gives = await tally();
  const ms = await race(
    { one: { run: tally, gives }, two: { run: () => Promise.all([tally(), tally()]), gives: [gives, gives] } },
    { warmUp: 3, rounds: 11 },
  );
  const figures = { rho: median(ms.two), peer: median(ms.one) };
  return { what: "Two CPU-bound calls at once", beside: "one alone", unit: "ms", ...figures, target: 1.3 };
}

async function besideSpinner(rho: Rho): Promise<Row> {
  const [alone, beside]: [number[][], number[][]] = [[], []];
  for (let round = 0; round < 8; round++) {
    const spinning = rho
      .call("spin", { ms: 400 })
      .then((result) => assert.deepEqual(result, { ok: true, output: 400 }));
    beside.push(await quickCallsDuring(rho, spinning));
    alone.push(await quickCallsDuring(rho, sleep(400)));
  }
  const figures = { rho: median(beside.slice(1).flat()), peer: median(alone.slice(1).flat()) };
  return { what: "A warm call while another plugin spins", beside: "with none", unit: "ms", ...figures, target: 2 };
}

/** Each round has a new rho, so the waiting calls' workers have yet to start, which is the hardest case. */
async function besideWaiters(project: Project): Promise<Row> {
  const slowestMs: number[] = [];
  for (let round = 0; round < 3; round++) {
    await using rho = await project.open();
    await rho.call("add", QUICK.input);
    const waiting = Promise.all(Array.from({ length: WAITING_CALLS }, () => rho.call("wait", { ms: WAIT_MS })));
    slowestMs.push(Math.max(...(await quickCallsDuring(rho, waiting, 10))));
    for (const result of await waiting) assert.deepEqual(result, { ok: true, output: 200 });
  }
  const what = `The slowest quick call beside ${WAITING_CALLS} that wait`;
  return { what, rho: median(slowestMs), beside: "what each of those waits", peer: WAIT_MS, unit: "ms", target: 0.25 };
}

export async function measure(): Promise<Row[]> {
  await using server = createServer((_, response) => void setTimeout(() => response.end(), WAIT_MS));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const wait = waitingOn(`127.0.0.1:${(server.address() as AddressInfo).port}`);
  const project = new Project({ add: ADD, tally: TALLY, spin: SPIN, wait }).approve();
  await using rho = await project.open();
  return [await twoCores(rho), await besideSpinner(rho), await besideWaiters(project)];
}
