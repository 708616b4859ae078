import type { Rho } from "../../app/index.ts";
import { median, race } from "../measure.ts";
import { Project } from "../project.ts";
import type { Row } from "../table.ts";
import { ADD } from "../tools.ts";

const CALLS = 50;

/** What a replay adds is the difference between two proposals of one change: with calls on record, and with none. */
export async function measure(): Promise<Row[]> {
  const newProject = (): Project => new Project({ add: ADD }).approve();
  const [used, unused, called] = [newProject(), newProject(), newProject()];
  await using ofUsed = await used.open();
  await using ofUnused = await unused.open();
  for (let call = 0; call < CALLS; call++) await ofUsed.call("add", { a: call, b: 1 });

  let patch = 0;
  async function proposeAndReview(project: Project, rho: Rho): Promise<number[]> {
    project.save("add", ADD, `1.0.${++patch}`);
    await rho.propose();
    return (await rho.review()).changes.map(({ replay }) => replay.same);
  }
  const { input, output } = ADD.example;
  const ms = await race(
    {
      used: { run: () => proposeAndReview(used, ofUsed), gives: [CALLS] },
      unused: { run: () => proposeAndReview(unused, ofUnused), gives: [0] },
      call: { run: () => JSON.parse(called.command("call", "add", JSON.stringify(input))), gives: output },
    },
    { warmUp: 1, rounds: 21 },
  );
  return [
    {
      what: `Replaying ${CALLS} calls adds to a proposal`,
      rho: median(ms.used.map((tookMs, round) => tookMs - (ms.unused[round] ?? Number.NaN))),
      beside: "`rho call`, from a cold start",
      peer: median(ms.call),
      unit: "ms",
      target: 0.5,
    },
  ];
}
