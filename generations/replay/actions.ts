// Compares what two runs of a call asked of servers, programs, databases and other tools.
import { isDeepStrictEqual } from "node:util";
import type { Redactor } from "../../base/secrets/redactor.ts";
import { globsAdded } from "../../sandbox/effects/files/globs.ts";
import { allowsEndpoint, parseHostEntry } from "../../sandbox/effects/http/hosts.ts";
import { type Action, overlaps, type Playback, PROJECT } from "../../sandbox/effects/playback.ts";
import { clipDetail, diffText, diffValues, listChangedWords, type Mismatch, saying, show } from "./values.ts";

const mayChange = ({ changes }: Action): boolean => changes !== "nothing";

function listLostGrants({ grants: old }: Action, { grants: now }: Action): string[] {
  if (!old || !now) return [];
  const isLost = (host: string): boolean => !allowsEndpoint(now.net, parseHostEntry(host) ?? { host });
  return [...globsAdded(now.write, old.write), ...old.net.filter(isLost)];
}

/** Adds a condition to each action that only reads: its reply holds only after as many changes to what it reads. */
function withChangesBefore(actions: Action[]): Action[] {
  const counts = new Map<string, number>();
  return actions.map((action) => {
    if (mayChange(action)) {
      counts.set(action.target, (counts.get(action.target) ?? 0) + 1);
      return action;
    }
    let count = 0;
    for (const [target, made] of counts) if (overlaps(target, action.target)) count += made;
    return { ...action, conditions: { ...action.conditions, "the number of changes before it": String(count) } };
  });
}

function* diffConditions(before: Action, after: Action): Generator<Mismatch> {
  const words = clipDetail(after.words);
  if (before.hasCredentials && !after.hasCredentials) {
    const summary = `it would ${after.summary} without credentials`;
    yield { in: "requests", verdict: "different", summary, text: `it would ${words}, without its credentials` };
    return;
  }
  const lost = listLostGrants(before, after);
  if (lost.length > 0) {
    const summary = `it would ${after.summary} with fewer permissions`;
    yield {
      in: "requests",
      verdict: "unknown",
      summary,
      text: `it would ${words}, without access to ${lost.join(", ")}`,
    };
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

/** Returns the actions that `others` has no counterpart for. Repeats count. */
function subtract(actions: Action[], others: Action[]): Action[] {
  const unpaired = Map.groupBy(others, ({ key }) => key);
  return actions.filter(({ key }) => !unpaired.get(key)?.pop());
}

/** Compares each action with one of the active build's that has its key, unless one of those had the same conditions. */
function* diffAllConditions(before: Action[], after: Action[]): Generator<Mismatch> {
  const describe = ({ key, conditions, hasCredentials, grants }: Action): string =>
    JSON.stringify([key, conditions, hasCredentials, grants]);
  const [known, kept] = [new Set(before.map(describe)), new Set(after.map(describe))];
  // The last entry for a key stands, so an action that the proposed build no longer makes is preferred.
  const byKey = new Map([...before, ...before.filter((one) => !kept.has(describe(one)))].map((one) => [one.key, one]));
  for (const is of after) {
    const was = byKey.get(is.key);
    if (was && !known.has(describe(is))) yield* diffConditions(was, is);
  }
}

/** Requests to different hosts may change places. */
const listKeysByHost = (changes: Action[]): Map<string | undefined, string[]> =>
  new Map(
    Map.groupBy(changes, ({ target }) => target.split("/")[0])
      .entries()
      .map(([host, actions]) => [host, actions.map(({ key }) => key)]),
  );

const toVerdict = (...actions: Action[]): Mismatch["verdict"] =>
  actions.every(({ changes }) => changes === "surely") ? "different" : "unknown";

function describeReplacement(was: Action, is: Action): Mismatch {
  const isBodyOnly = was.target === is.target && was.body !== undefined && is.body !== undefined;
  const [inBody] = isBodyOnly
    ? diffValues({ in: "requests", name: "body", pattern: "body" }, was.body, is.body, "")
    : [];
  const { text, texts } = inBody
    ? { ...inBody, text: `${inBody.text}, when it would ${is.summary}` }
    : diffText({ in: "requests", name: "what it asks", pattern: "" }, was.words, is.words);
  const words = listChangedWords(is.summary, was.words, is.words);
  return {
    in: "requests",
    verdict: toVerdict(was, is),
    summary: `it would ${is.summary} differently`,
    text,
    texts,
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

/** Whether the proposed build no longer has a program or a tool do something that may change the project's files. */
export const dropsDelegatedWork = (before: Playback, after: Playback): boolean =>
  subtract(before.actions, after.actions).some((one) => mayChange(one) && one.target === PROJECT && !one.source);

/** A request that changes nothing may be dropped, repeated or moved, but not past a change to what it reads. */
export function* diffActions(before: Playback, after: Playback, redactor: Redactor): Generator<Mismatch> {
  // Writes to a database are compared in its file, unless the active build's leave today's file as it is.
  const isInFiles = before.usesOnlyToday("files") && !before.files.overlay.isEmpty;
  const list = ({ actions }: Playback): Action[] =>
    redactor.json(actions.filter(({ source }) => !(source && isInFiles)));
  const [asked, asks] = [list(before), list(after)];
  const [changed, changes] = [asked.filter(mayChange), asks.filter(mayChange)];
  const [dropped, added] = [subtract(changed, changes), subtract(changes, changed)];
  if (dropped.length + added.length > 0 || before.obstacle || after.obstacle) yield* diffAllConditions(asked, asks);
  else {
    yield* diffAllConditions(withChangesBefore(asked), withChangesBefore(asks));
    if (!isDeepStrictEqual(listKeysByHost(changed), listKeysByHost(changes)))
      yield saying("unknown", "requests", "it would make the requests that change things in another order");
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
