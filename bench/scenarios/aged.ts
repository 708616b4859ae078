import assert from "node:assert/strict";
import { Project } from "../project.ts";
import { rowsOf, saveNext } from "../scale.ts";
import type { Row } from "../table.ts";
import { ADD } from "../tools.ts";

const GENERATIONS = 1000;
const CALLS = 100_000;

/** Each generation is a new version that is built, tested, replayed and approved, and then has its share of the calls. */
export async function age(project: Project): Promise<Project> {
  await using rho = await project.open({ approve: "all" });
  for (let generation = 1; generation <= GENERATIONS; generation++) {
    saveNext(project);
    assert.equal((await rho.propose()).activated?.generation, generation);
    for (let call = 0; call < CALLS / GENERATIONS; call++)
      assert((await rho.call("add", { a: call, b: generation })).ok);
  }
  return project;
}

export async function measure(): Promise<Row[]> {
  const projects = { grown: await age(new Project({ add: ADD })), plain: new Project({ add: ADD }).approve() };
  return rowsOf(projects, "after 1,000 generations and 100,000 calls", "a new project", 1.2);
}
