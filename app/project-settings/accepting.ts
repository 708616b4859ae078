import { RhoError } from "../../base/errors.ts";
import type { Project } from "../project/project.ts";
import { Accepted, hashRequests } from "./accepted.ts";
import { HeldBudget } from "./held-budget.ts";
import { type ProjectSettings, type Request, readSettingsFile } from "./settings.ts";

const DIGEST_CHARS = 32;

/** All that a project's file asks for that needs a person. */
export interface Requests {
  file: string | null;
  /** Covers every request. */
  digest: string;
  requests: { kind: Request["kind"] | "budget"; text: string; accepted: boolean }[];
  warnings: string[];
}

const commandsOf = ({ hooks, mcpServers }: ProjectSettings): Request[] => [...hooks, ...Object.values(mcpServers)];

function requestsIn(settings: ProjectSettings, { state }: Project): Requests {
  const accepted = new Accepted(state);
  const raised = new HeldBudget(state).raisedBy(settings.budget);
  const requests: Requests["requests"] = [
    ...commandsOf(settings).map(({ kind, text }) => ({ kind, text, accepted: accepted.has({ kind, text }) })),
    ...raised.map((phrase) => ({ kind: "budget" as const, text: `raise ${phrase}`, accepted: false })),
  ];
  const digest = hashRequests(requests).slice(0, DIGEST_CHARS);
  return { file: settings.file ?? null, digest, requests, warnings: settings.warnings };
}

export const listRequests = async (project: Project): Promise<Requests> =>
  requestsIn(await readSettingsFile(project), project);

/** The file is read once, so what the digest was checked against is what is accepted. */
export async function acceptRequests(project: Project, digest: string): Promise<Requests> {
  const settings = await readSettingsFile(project);
  if (requestsIn(settings, project).digest !== digest.trim().toLowerCase()) {
    throw new RhoError("stale", {
      problem: "That is not the digest of what the project asks for now. Nothing was accepted.",
      remedy: "Look again with `rho accept --show`.",
    });
  }
  const accepted = new Accepted(project.state);
  for (const request of commandsOf(settings)) accepted.add(request);
  await new HeldBudget(project.state).set(settings.budget);
  return requestsIn(settings, project);
}
