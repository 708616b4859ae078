// Toasts: short notices of what has just happened, in this process or another, shown on any page.
import { clip } from "../../../../base/text.ts";
import type { UiEvent } from "../../../shared/transcript.ts";
import type { ProjectStatus } from "../../api.ts";
import { type Tone, toSentence } from "../format.ts";
import { api } from "./client.ts";
import { linkTo, route } from "./route.ts";
import { Store } from "./store.ts";

const SHOWN_MS = 6000;
const MAX_SHOWN = 3;
/** These pages show a waiting proposal themselves, so they need no toast. */
const SHOW_PROPOSALS = ["review", "chat"];

export interface Toast {
  /** A toast replaces an earlier toast with the same topic. */
  topic: string;
  tone: Tone;
  title: string;
  text?: string;
  link?: { href: string; label: string };
  /** Keeps the toast until it is dismissed. */
  stays?: boolean;
}

export const toasts = new Store<Toast[]>([]);

export const dismiss = (topic: string): void => toasts.set(toasts.value.filter((toast) => toast.topic !== topic));

export function announce(toast: Toast): void {
  dismiss(toast.topic);
  const kept = toasts.value.filter(({ stays }, index, all) => stays || all.length - index < MAX_SHOWN);
  toasts.set([...kept, { ...toast, text: toast.text && clip(toast.text, 300) }]);
  const added = toasts.value.at(-1);
  if (!toast.stays) setTimeout(() => toasts.set(toasts.value.filter((other) => other !== added)), SHOWN_MS);
}

export function announceEvent(event: UiEvent): void {
  if (event.type !== "checkpoint.warning" || route.value[0] === "chat") return; // The chat shows the warning.
  const link = { href: linkTo("chat"), label: "Read it in the chat" };
  const text = event.message;
  announce({ topic: "checkpoint", tone: "warn", title: "Not all can be undone", text, link, stays: true });
}

export async function announceStatusChange(before: ProjectStatus, now: ProjectStatus): Promise<void> {
  const { proposal } = now;
  if (!proposal) dismiss("proposal");
  else if (proposal.digest !== before.proposal?.digest && !SHOW_PROPOSALS.includes(route.value[0] ?? "")) {
    const link = { href: linkTo("review"), label: "Review it" };
    announce({ topic: "proposal", tone: "accent", title: "A proposal waits", text: proposal.plugins.join(", "), link });
  }

  const wasPaused = new Set(before.plugins.flatMap(({ name, state }) => (state === "paused" ? name : [])));
  for (const { name, reason } of now.safeMode ? [] : now.plugins) {
    const link = { href: linkTo("plugins", name), label: "See the plugin" };
    if (reason && !wasPaused.has(name))
      announce({ topic: `paused ${name}`, tone: "warn", title: `${name} is paused`, text: reason, link });
  }

  if (now.generation <= before.generation) return;
  const { generations } = await api("GET /api/generations", {}).catch(() => ({ generations: [] }));
  for (const { generation, kind, reason } of generations) {
    if (generation <= before.generation || generation > now.generation) continue;
    if (kind !== "revert" && route.value.join() === "generations") continue; // That page already lists it.
    const text = toSentence(reason);
    const link = { href: linkTo("generations", generation), label: "See what changed" };
    if (kind === "revert") {
      const title = `A plugin was reverted in generation ${generation}`;
      announce({ topic: "revert", tone: "warn", title, text, link, stays: true });
    } else announce({ topic: "generation", tone: "good", title: `Generation ${generation} is active`, text });
  }
}
