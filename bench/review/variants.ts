// Makes the changed versions of a subject: its catalogue, and mechanical changes that the seed chooses.
import type { Mutator } from "./mutator.ts";
import { MUTATIONS, REWRITES } from "./operators.ts";
import { Random, times } from "./random.ts";
import type { Edit, Sources, Subject } from "./subject.ts";

export interface Variant {
  /** As in "notes/list-and-get". */
  name: string;
  origin: "catalogue" | "mechanical" | "mutation behind a rewrite" | "after an approved rewrite";
  sources: Sources;
  /** Approved before `sources` is proposed, with no call in between. */
  approvedFirst?: Sources;
}

/** How many of each kind a subject gets. */
const COUNTS = { mutations: 6, rewrites: 2, hidden: 3, afterApproval: 1 };

export function applyEdit(sources: Sources, edit: Edit): Sources {
  const edited = { ...sources };
  for (const [old, text] of edit) {
    const [path, ...others] = Object.entries(edited).flatMap(([path, source]) => source.split(old).slice(1).fill(path));
    if (path === undefined || others.length > 0) {
      const problem = `${JSON.stringify(old)} must occur once in ${Object.keys(sources).join(", ")}.`;
      throw new Error(`${problem} If the plugin has changed, update its edits in bench/review/subjects/.`);
    }
    edited[path] = (edited[path] ?? "").replace(old, () => text);
  }
  return edited;
}

export function listCatalogue({ name, sources, rewrites, breaks, breaksAfter = {} }: Subject): Variant[] {
  const plain = Object.entries({ ...rewrites, ...breaks }).map(([label, edit]): Variant => {
    return { name: `${name}/${label}`, origin: "catalogue", sources: applyEdit(sources, edit) };
  });
  const later = Object.entries(breaksAfter).map(([label, [rewrite, edit]]): Variant => {
    const first = rewrites[rewrite];
    if (!first) throw new Error(`${name}/${label} follows "${rewrite}", which is not one of its rewrites.`);
    const approvedFirst = applyEdit(sources, first);
    const origin = "after an approved rewrite";
    return { name: `${name}/${label}`, origin, approvedFirst, sources: applyEdit(approvedFirst, edit) };
  });
  return [...plain, ...later];
}

export function createVariants(subject: Subject, seed: number, mutator: Mutator): Variant[] {
  const random = new Random(seed, subject.name, "variants");
  const mutations = times(COUNTS.mutations, (index): Variant => {
    const { operator, sources } = mutator.change(subject.sources, MUTATIONS, random);
    return { name: `${subject.name}/m${index}-${operator}`, origin: "mechanical", sources };
  });
  const rewrites = times(COUNTS.rewrites, (index): Variant => {
    let { sources } = subject;
    for (let round = 0; round < 4; round++) sources = mutator.change(sources, REWRITES, random).sources;
    return { name: `${subject.name}/r${index}-rewritten`, origin: "mechanical", sources };
  });
  const combined = times(COUNTS.hidden + COUNTS.afterApproval, (index): Variant => {
    const [label, edit] = random.pick(Object.entries(subject.rewrites));
    const rewritten = applyEdit(subject.sources, edit);
    const { operator, sources } = mutator.change(rewritten, MUTATIONS, random);
    const name = `${subject.name}/c${index}-${label}`;
    return index < COUNTS.hidden
      ? { name: `${name}-and-${operator}`, origin: "mutation behind a rewrite", sources }
      : { name: `${name}-then-${operator}`, origin: "after an approved rewrite", sources, approvedFirst: rewritten };
  });
  const seen = new Set([JSON.stringify([subject.sources, undefined])]);
  return [...listCatalogue(subject), ...mutations, ...rewrites, ...combined].filter(({ sources, approvedFirst }) => {
    const key = JSON.stringify([sources, approvedFirst]);
    return !seen.has(key) && seen.add(key);
  });
}
