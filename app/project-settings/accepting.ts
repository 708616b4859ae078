// `rho accept`: lists what RHO.md asks for that needs a person's consent, and records that consent.
import { RhoError } from "../../base/errors.ts";
import type { Project } from "../project/project.ts";
import { Accepted, hashRequests } from "./accepted.ts";
import { describeRaises, setHeldBudget } from "./held-budget.ts";
import { type ProjectSettings, type Request, readSettingsFile } from "./settings.ts";

const DIGEST_CHARS = 32;

export interface Requests {
  file: string | null;
  /** A hash of all the requests, which `rho accept --digest` takes. */
  digest: string;
  requests: { kind: Request["kind"] | "budget"; text: string; accepted: boolean }[];
  warnings: string[];
}

const listCommands = ({ hooks, mcpServers }: ProjectSettings): Request[] => [...hooks, ...Object.values(mcpServers)];

function describeRequests(settings: ProjectSettings, { state }: Project): Requests {
  const accepted = new Accepted(state);
  const raised = describeRaises(state, settings.budget);
  const requests: Requests["requests"] = [
    ...listCommands(settings).map(({ kind, text }) => ({ kind, text, accepted: accepted.has({ kind, text }) })),
    ...raised.map((phrase) => ({ kind: "budget" as const, text: `raise ${phrase}`, accepted: false })),
  ];
  const digest = hashRequests(requests).slice(0, DIGEST_CHARS);
  return { file: settings.file ?? null, digest, requests, warnings: settings.warnings };
}

export const listRequests = async (project: Project): Promise<Requests> =>
  describeRequests(await readSettingsFile(project), project);

/** Accepts every request if `digest` matches. RHO.md is read only once, so an edit can't slip in after the check. */
export async function acceptRequests(project: Project, digest: string): Promise<Requests> {
  const settings = await readSettingsFile(project);
  if (describeRequests(settings, project).digest !== digest.trim().toLowerCase()) {
    throw new RhoError("stale", {
      problem: "That is not the digest of what the project asks for now. Nothing was accepted.",
      remedy: "Look again with `rho accept --show`.",
    });
  }
  const accepted = new Accepted(project.state);
  for (const request of listCommands(settings)) accepted.add(request);
  setHeldBudget(project.state, settings.budget);
  return describeRequests(settings, project);
}
