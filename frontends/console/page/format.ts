import { escaped } from "../../shared/hidden.ts";

export const formatCompact = (value: number): string =>
  value.toLocaleString(
    "en",
    Math.abs(value) < 1
      ? { maximumSignificantDigits: 3 }
      : { notation: Math.abs(value) < 1e15 ? "compact" : "scientific", maximumFractionDigits: 1 },
  );

export const formatNumber = (value: number): string =>
  value.toLocaleString("en", {
    maximumSignificantDigits: Number.isInteger(value) ? 21 : 12,
    notation: Math.abs(value) < 1e21 ? "standard" : "scientific",
  });

export const formatUsd = (usd: number): string =>
  usd.toLocaleString("en", { style: "currency", currency: "USD", maximumFractionDigits: usd < 1 ? 4 : 2 });

export const formatMs = (ms: number): string =>
  ms < 1000 ? `${+ms.toPrecision(ms < 100 ? 2 : 3)} ms` : `${+(ms / 1000).toFixed(1)} s`;

export const formatTime = (time: number): string => new Date(time).toTimeString().slice(0, 8);

export const formatDay = (time: number): string =>
  new Date(time).toLocaleDateString("en", { month: "short", day: "numeric" });

/** Capitalises a text, and escapes its line breaks, which the page would otherwise show as spaces. */
export const toSentence = (text: string): string => escaped(text.charAt(0).toUpperCase() + text.slice(1));

export const toTitle = (name: string): string => toSentence(name.replaceAll("_", " "));

export type Tone = "plain" | "accent" | "good" | "warn" | "bad";
