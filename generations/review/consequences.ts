// What approving a change does beyond the plugin's own build: to gates, to other plugins and to stored data.
import { formatBytes } from "../../base/bytes.ts";
import { listSome } from "../../base/text.ts";
import type { Declaration } from "../../sandbox/build.ts";
import { explainConflict, findCompanions } from "../lifecycle/companions.ts";
import { findConflicts } from "../lifecycle/conflicts.ts";
import { type BuildRef, getSlot } from "../lifecycle/state.ts";
import { gatesLostBy } from "../lifecycle/transitions.ts";
import type { Head } from "../store/head.ts";
import type { Store } from "../store/store.ts";
import type { Change } from "./change.ts";
import type { Declarations } from "./grants.ts";

export interface Consequence {
  kind: "blocked" | "gateLost" | "emptyStorage" | "storageLeft" | "sharedPermission" | "disabled";
  /** A few words, for the summary. */
  brief: string;
  /** A whole sentence, for the change's `warnings`. */
  warning: string;
}

interface Setting {
  store: Store;
  head: Head;
  active: Declarations;
  /** A removal is `undefined`. */
  proposed: ReadonlyMap<string, Declaration | undefined>;
  after: Declarations;
}

/** A plugin that is removed, now or earlier, and has left data in its storage. */
interface Departed {
  name: string;
  declaration: Declaration | undefined;
  bytes: number;
  leavesNow: boolean;
}

function listDeparted({ store, head, proposed, after }: Setting): Departed[] {
  return [...head.slots.keys()].flatMap((name) => {
    const bytes = after.has(name) ? 0 : store.storage.view(name).bytes();
    if (bytes === 0) return [];
    const last = store.history.changesTo(name).find(({ id }) => id !== null)?.id;
    return {
      name,
      declaration: store.builds.find(last ?? undefined)?.declaration,
      bytes,
      leavesNow: proposed.has(name),
    };
  });
}

/** Nothing records a rename, so this guesses: by a shared tool, or else description, or else by arriving as it leaves. */
function findSuccessors({ declaration: old, leavesNow }: Departed, plugins: Declaration[]): Declaration[] {
  const tools = new Set(old?.tools.map(({ name }) => name));
  const guesses = [
    plugins.filter((plugin) => plugin.tools.some(({ name }) => tools.has(name))),
    plugins.filter(({ description }) => description === old?.description),
    leavesNow ? plugins : [],
  ];
  return guesses.find((found) => found.length > 0) ?? [];
}

/** For each new plugin with empty storage, finds the removed ones whose data a person may expect it to have. */
function findFormerNames(setting: Setting): Map<string, Departed[]> {
  const { store, active, proposed } = setting;
  const arriving = [...proposed].flatMap(([name, declaration]) =>
    declaration && !active.has(name) && store.storage.view(name).bytes() === 0 ? declaration : [],
  );
  const former = new Map<string, Departed[]>();
  for (const departed of arriving.length > 0 ? listDeparted(setting) : [])
    for (const { name } of findSuccessors(departed, arriving))
      former.set(name, [...(former.get(name) ?? []), departed]);
  return former;
}

function findCallers(plugin: string, plugins: Declarations): string[] {
  const tools = new Set(plugins.get(plugin)?.tools.map(({ name }) => name));
  return [...plugins].flatMap(([name, { permissions }]) =>
    name !== plugin && permissions.tools.some((tool) => tools.has(tool)) ? [name] : [],
  );
}

/** Looks at the whole proposal once, and then answers for each of its changes. */
export class Consequences {
  readonly #setting: Setting;
  readonly #former: Map<string, Departed[]>;
  readonly #blocked: Map<string, string>;
  /** The other waiting changes without which a plugin's can't be approved. */
  readonly needs: (plugin: string) => string[];

  constructor(setting: Setting) {
    const { head, active, proposed } = setting;
    this.#setting = setting;
    this.#former = findFormerNames(setting);
    const conflicts = findConflicts(active, proposed, new Set());
    this.#blocked = new Map(conflicts.map((conflict) => [conflict.plugin, explainConflict(head, conflict)]));
    this.needs = findCompanions(active, proposed);
  }

  *list({ plugin, permissionsAdded }: Change, build: BuildRef | undefined): Generator<Consequence> {
    const { store, head, after } = this.#setting;
    const slot = getSlot(head, plugin);
    const conflict = this.#blocked.get(plugin);
    if (conflict) yield { kind: "blocked", brief: "can't be approved", warning: `It can't be approved. ${conflict}` };

    const ungated = gatesLostBy(slot, build);
    if (ungated.length > 0) {
      const warning = `Calls of ${ungated.join(", ")} will no longer pass its gate.`;
      yield { kind: "gateLost", brief: `no longer gates ${listSome(ungated, 3)}`, warning };
    }

    const former = this.#former.get(plugin) ?? [];
    if (former.length > 0) {
      const held = former.map(({ name, bytes }) => `${name} (${formatBytes(bytes)})`);
      const warning =
        `It starts with empty storage. Storage belongs to a plugin's name, so it doesn't get that of ` +
        `${listSome(held, 3)}. To keep using that data, keep the old name.`;
      yield { kind: "emptyStorage", brief: "starts with empty storage", warning };
    }

    const bytesLeft = build ? 0 : store.storage.view(plugin).bytes();
    if (bytesLeft > 0) {
      const heirs = [...this.#former].flatMap(([heir, old]) => (old.some(({ name }) => name === plugin) ? heir : []));
      const left = `${formatBytes(bytesLeft)} of stored data behind`;
      const notFor = heirs.length > 0 ? `, which ${listSome(heirs, 2)} won't get` : "";
      const warning = `It leaves ${left}${notFor}. Only a plugin named ${plugin} can use that data again.`;
      yield { kind: "storageLeft", brief: `leaves ${left}${notFor}`, warning };
    }

    const callers = permissionsAdded.length > 0 ? findCallers(plugin, after) : [];
    if (callers.length > 0) {
      const warning = `Its tools can be called by ${callers.join(", ")}, which gains the same.`;
      yield { kind: "sharedPermission", brief: `so may ${listSome(callers, 2)}, through it`, warning };
    }

    if (build && slot.disabled) {
      const warning = `A person disabled it. It stays off until \`rho enable ${plugin}\`.`;
      yield { kind: "disabled", brief: "stays disabled", warning };
    }
  }
}
