// What replaying a plugin's recorded calls showed, and how that is summed up for the review.
import type { Failure } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";

/** Worst first. */
export const VERDICTS = ["different", "unknown", "extended", "same"] as const;
/**
 * `extended`: the call only gained fields. `different`: it changed, failed or became much slower, or a gate decided
 * otherwise. `unknown`: rho can't tell.
 */
export type Verdict = (typeof VERDICTS)[number];
export type Counts = Record<Verdict, number>;

/** The part of a plugin that a call ran. For a gate, `tool` is the tool that it guards, and for a subscriber the event. */
export interface Subject {
  kind: "tool" | "gate" | "subscriber";
  tool: string;
}

/** One way in which a replayed call differs, or one reason why rho can't tell. */
export interface Difference {
  in: "output" | "files" | "requests" | "storage" | "decision" | "time" | "unrecorded";
  verdict: Exclude<Verdict, "same">;
  /** Leaves out this call's values, as in "output.people[].email is gone", so that like calls can be grouped. */
  summary: string;
  text: string;
  /** For text of several lines, a unified diff. */
  diff?: string;
}

export interface PastCall extends Subject {
  /** The id of the record, which has the whole input. */
  id: number;
  /** If the input's JSON is over 2,000 characters, this is the start of that text. */
  input: Json;
  /** Set if the input was cut, to tell this call from others that start alike. */
  fingerprint?: string;
  time: number;
  /** What the agent may not learn of this call's replay. See for-agent.ts. */
  withheld?: "details" | "verdict";
}

export interface Finding extends PastCall {
  verdict: Verdict;
  /** Worst first. `more` counts those that were left out. */
  differences: Difference[];
  more?: number;
  /** Set if the call works with the active build, and fails with the proposed one. */
  fails?: true;
  /** Set if the record was not enough, so that the project as it is today was used. */
  usedToday?: true;
  /** Set if this is a gate's call, and the gate allowed it for real. The input of any other may hold a key. */
  wasAllowed?: true;
}

/** An input that crashed an earlier build. It has no verdict. */
export interface PastCrash extends PastCall {
  version: string;
  was: Failure;
  /** `fails`: it ends with an error that the plugin didn't mean, such as ENOENT. */
  now: "fixed" | "crashes" | "fails" | "unknown";
  detail: string;
}

export interface StoredReplay {
  /** The ids of the proposed build, and of the active one that it was compared with. */
  build: string;
  against: string | null;
  /** When it ran. */
  time: number;
  /** The ids of the records that it looked at. */
  covered: number[];
  findings: Finding[];
  crashes: PastCrash[];
}

export interface Evidence extends Subject, Counts {
  /** Whether any version has been called for real. If so and the counts are 0, no usable record was kept. */
  hasRun: boolean;
}

/** The calls of one subject that differ in the same way. */
export interface Group extends Subject {
  verdict: Exclude<Verdict, "same">;
  summary: string;
  count: number;
}

export interface ReplayReport extends Counts {
  /** How many of the `different` calls work now, and would fail. */
  failing: number;
  /** How many calls were judged with the project as it is today, because their records were not enough. */
  usedToday: number;
  /** When the replay ran, or null if there was nothing to replay. */
  time: number | null;
  /** Each tool, gate and subscriber of the proposed build, and any that is gone and had calls. */
  tools: Evidence[];
  /** Worst first. */
  groups: Group[];
  /** The calls that are not the same, by group. `group` is an index, and `times` counts identical calls. */
  calls: (Finding & { group: number; times: number })[];
  crashes: PastCrash[];
}

export const toSubjectKey = ({ kind, tool }: Subject): string => `${kind} ${tool}`;

export const byVerdict = (a: { verdict: Verdict }, b: { verdict: Verdict }): number =>
  VERDICTS.indexOf(a.verdict) - VERDICTS.indexOf(b.verdict);

export const countCalls = ({ same, extended, different, unknown }: Counts): number =>
  same + extended + different + unknown;

function countVerdicts(findings: Finding[]): Counts {
  const counts = { same: 0, extended: 0, different: 0, unknown: 0 };
  for (const { verdict } of findings) counts[verdict]++;
  return counts;
}

const MAX_SUMMARIES = 3;

function summarize({ verdict, differences }: Finding): string {
  const summaries = [...new Set(differences.flatMap((one) => (one.verdict === verdict ? one.summary : [])))];
  return summaries.slice(0, MAX_SUMMARIES).join("; ") + (summaries.length > MAX_SUMMARIES ? "; and more" : "");
}

function groupFindings(findings: Finding[]): Pick<ReplayReport, "groups" | "calls"> {
  const changed = findings.filter(({ verdict }) => verdict !== "same");
  const alike = [...Map.groupBy(changed, (one) => `${toSubjectKey(one)} ${one.verdict} ${summarize(one)}`).values()]
    .map((members) => ({ members, first: members[0] as Finding & Pick<Group, "verdict"> }))
    .sort((a, b) => byVerdict(a.first, b.first) || b.members.length - a.members.length);
  return {
    groups: alike.map(({ members, first }) => {
      const { kind, tool, verdict } = first;
      return { kind, tool, verdict, summary: summarize(first), count: members.length };
    }),
    calls: alike.flatMap(({ members }, group) =>
      [
        ...Map.groupBy(members, ({ input, fingerprint, differences }) =>
          JSON.stringify([input, fingerprint, differences]),
        ).values(),
      ].map((repeats) => ({ ...(repeats.at(-1) as Finding), group, times: repeats.length })),
    ),
  };
}

/** `subjects` are those of the proposed build. */
export function createReport(
  { findings, crashes, time }: Pick<StoredReplay, "findings" | "crashes" | "time">,
  subjects: (Subject & Pick<Evidence, "hasRun">)[],
): ReplayReport {
  const bySubject = Map.groupBy(findings, toSubjectKey);
  const all = new Map(subjects.map((subject) => [toSubjectKey(subject), subject]));
  for (const { kind, tool } of findings) all.set(toSubjectKey({ kind, tool }), { kind, tool, hasRun: true });
  return {
    ...countVerdicts(findings),
    failing: findings.filter(({ fails }) => fails).length,
    usedToday: findings.filter(({ usedToday }) => usedToday).length,
    time: findings.length + crashes.length > 0 ? time : null,
    tools: [...all].map(([key, subject]) => ({ ...subject, ...countVerdicts(bySubject.get(key) ?? []) })),
    ...groupFindings(findings),
    crashes,
  };
}

export const NOTHING_REPLAYED: ReplayReport = createReport({ findings: [], crashes: [], time: 0 }, []);

/** Whether each of the plugin's parts was replayed, and nothing speaks against the change. */
export const isProvenHarmless = ({ tools, different, unknown, crashes }: ReplayReport): boolean =>
  tools.length > 0 &&
  tools.every((one) => countCalls(one) > 0) &&
  different + unknown === 0 &&
  crashes.every(({ now }) => now === "fixed");
