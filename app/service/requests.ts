import type { Requests } from "../project-settings/accepting.ts";
import type { Parts } from "../wiring/parts.ts";

export type { Requests };

/** The commands and the budget in RHO.md that apply only once a person has accepted them. */
export interface RequestService {
  list(): Promise<Requests>;
  /** Accepts every request, if `digest` is still theirs. */
  accept(digest: string): Promise<Requests>;
  forgetAll(): void;
}

export function createRequestService({ project, accepted }: Pick<Parts, "project" | "accepted">): RequestService {
  return {
    list: async () => (await import("../project-settings/accepting.ts")).listRequests(project),
    accept: async (digest) => (await import("../project-settings/accepting.ts")).acceptRequests(project, digest),
    forgetAll: () => accepted.forgetAll(),
  };
}
