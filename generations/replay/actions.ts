// Compares what two runs of a call asked of servers, programs, databases and other tools.
import { isDeepStrictEqual } from "node:util";
import type { Redactor } from "../../base/secrets/redactor.ts";
import type { Action, Playback } from "../../sandbox/effects/playback.ts";
import { clipDetail, diffText, listChangedWords, type Mismatch, show } from "./values.ts";

function* diffConditions(before: Action, after: Action): Generator<Mismatch> {
  const words = clipDetail(after.words);
  if (before.hasCredentials && !after.hasCredentials) {
    const summary = `it would ${after.summary} without credentials`;
    yield { in: "requests", verdict: "different", summary, text: `it would ${words}, without its credentials` };
    return;
  }
  const [old = {}, now = {}] = [before.conditions, after.conditions];
  for (const name of new Set([...Object.keys(old), ...Object.keys(now)])) {
    const [was, is] = [old[name], now[name]];
    if (was === is) continue;
    const change =
      was === undefined
        ? `is new (${show(is)})`
        : is === undefined
          ? "is gone"
          : `was ${show(was)}, and is now ${show(is)}`;
    yield {
      in: "requests",
      verdict: "unknown",
      summary: `${name} changed, so the reply might`,
      text: `it would ${words}, but ${name} ${change}, so the recorded reply may not hold`,
    };
  }
}

/** Pairs each action with one of the other run's that has its key. Returns the pairs, and each run's leftovers. */
function pair(before: Action[], after: Action[]): { pairs: [Action, Action][]; dropped: Action[]; added: Action[] } {
  const unpaired = Map.groupBy(before.toReversed(), ({ key }) => key);
  const firsts = new Map([...unpaired].map(([key, actions]) => [key, actions.at(-1) as Action]));
  const [pairs, added]: [[Action, Action][], Action[]] = [[], []];
  for (const action of after) {
    const match = unpaired.get(action.key)?.pop();
    const like = match ?? firsts.get(action.key);
    if (like) pairs.push([like, action]);
    if (!match) added.push(action);
  }
  return { pairs, dropped: [...unpaired.values()].flat(), added };
}

const mayChange = ({ changes }: Action): boolean => changes !== "nothing";
const toVerdict = (...actions: Action[]): Mismatch["verdict"] =>
  actions.every(({ changes }) => changes === "surely") ? "different" : "unknown";

function describeReplacement(was: Action, is: Action): Mismatch {
  const { text, diff } = diffText({ in: "requests", name: "what it asks", pattern: "" }, was.words, is.words);
  const words = listChangedWords(is.summary, was.words, is.words);
  return {
    in: "requests",
    verdict: toVerdict(was, is),
    summary: `it would ${is.summary} differently`,
    text,
    diff,
    words,
    source: is.source,
  };
}

function describeLeftover(action: Action, when: "now" | "no longer"): Mismatch {
  const doubt = action.changes === "maybe" ? ", which may change something" : "";
  const [summary, text] = [
    `it would ${when} ${action.summary}`,
    `it would ${when} ${clipDetail(action.words)}${doubt}`,
  ];
  return { in: "requests", verdict: toVerdict(action), summary, text, source: action.source };
}

/** A request that changes nothing matters only through its reply, so it may be dropped, repeated or moved. */
export function* diffActions(before: Playback, after: Playback, redactor: Redactor): Generator<Mismatch> {
  // Writes to a database are compared in its file, unless the active build's leave today's file as it is.
  const isInFiles = before.usesOnlyToday("files") && !before.files.overlay.isEmpty;
  const [asked, asks] = [before, after].map(({ actions }) =>
    redactor.json(actions.filter(({ source }) => !(source && isInFiles))),
  ) as [Action[], Action[]];
  const { pairs, ...leftovers } = pair(asked, asks);
  for (const [was, is] of pairs) yield* diffConditions(was, is);
  const [dropped, added] = [leftovers.dropped.filter(mayChange), leftovers.added.filter(mayChange)];
  if (dropped.length + added.length === 0 && !before.obstacle && !after.obstacle) {
    // A summary ends in the host, the program or the tool. Requests to different ones may change places.
    const byTarget = (actions: Action[]): unknown =>
      Object.groupBy(
        actions.filter(mayChange).map(({ key, summary }) => [summary.split(" ").at(-1), key]),
        ([target]) => String(target),
      );
    const [old, now] = [byTarget(asked), byTarget(asks)];
    const text = "it would make the requests that change things in another order";
    if (!isDeepStrictEqual(old, now)) yield { in: "requests", verdict: "unknown", summary: text, text };
  }
  // A run that met an obstacle might have gone on to make a request that it lacks.
  for (const is of added) {
    const index = dropped.findIndex(({ summary }) => summary === is.summary);
    const [was] = index < 0 ? [] : dropped.splice(index, 1);
    if (was) yield describeReplacement(was, is);
    else if (!before.obstacle) yield describeLeftover(is, "now");
  }
  if (!after.obstacle) for (const was of dropped) yield describeLeftover(was, "no longer");
}
