export const QUALITIES = ["auto", "low", "medium", "high"] as const;
export const IMAGE_FORMATS = ["png", "jpeg", "webp"] as const;

export const DEFAULT_DRAWING_TIMEOUT_MS = 240_000;

/** It only hands the words on to the hosted tool, so a cheap one will do. */
export const DEFAULT_DRIVER = "openai/gpt-5.6-luna";

/** What to draw. */
export interface ImageRequest {
  prompt: string;
  /** `auto`, or WIDTHxHEIGHT. */
  size: string;
  quality: (typeof QUALITIES)[number];
  format: (typeof IMAGE_FORMATS)[number];
  references: { mimeType: string; data: string }[];
}
