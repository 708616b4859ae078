// What has just happened, whichever page is open and whichever process did it.
import { clip } from "../../../../base/text.ts";
import type { UiEvent } from "../../../shared/transcript.ts";
import type { ProjectStatus } from "../../api.ts";
import type { Tone } from "../format.ts";
import { sentence } from "../format.ts";
import { api } from "./client.ts";
import { linkTo, route } from "./route.ts";
import { Store } from "./store.ts";

const SHOWN_MS = 6000;
const MAX_SHOWN = 3;
/** These pages say so themselves. */
const SHOW_PROPOSALS = ["review", "chat"];

export interface News {
  /** It takes the place of earlier news on the same topic. */
  topic: string;
  tone: Tone;
  title: string;
  text?: string;
  link?: { href: string; label: string };
  /** It stays until it is dismissed. */
  stays?: boolean;
}

export const news = new Store<News[]>([]);

export const dismiss = (topic: string): void => news.set(news.value.filter((one) => one.topic !== topic));

export function announce(one: News): void {
  dismiss(one.topic);
  const kept = news.value.filter(({ stays }, index, all) => stays || all.length - index < MAX_SHOWN);
  news.set([...kept, { ...one, text: one.text && clip(one.text, 300) }]);
  const added = news.value.at(-1);
  if (!one.stays) setTimeout(() => news.set(news.value.filter((other) => other !== added)), SHOWN_MS);
}

export function tellEvent(event: UiEvent): void {
  if (event.type !== "checkpoint.warning" || route.value[0] === "chat") return; // The conversation has it.
  const link = { href: linkTo("chat"), label: "Read it in the chat" };
  announce({
    topic: "checkpoint",
    tone: "warn",
    title: "Not all can be undone",
    text: event.message,
    link,
    stays: true,
  });
}

export async function tellNews(before: ProjectStatus, now: ProjectStatus): Promise<void> {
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
    if (kind !== "revert" && route.value.join() === "generations") continue; // The timeline shows it.
    const text = sentence(reason);
    const link = { href: linkTo("generations", generation), label: "See what changed" };
    announce(
      kind === "revert"
        ? {
            topic: "revert",
            tone: "warn",
            title: `A plugin was reverted in generation ${generation}`,
            text,
            link,
            stays: true,
          }
        : { topic: "generation", tone: "good", title: `Generation ${generation} is active`, text },
    );
  }
}
