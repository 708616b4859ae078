export const QUALITIES = ["auto", "low", "medium", "high"] as const;
export const IMAGE_FORMATS = ["png", "jpeg", "webp"] as const;

export const DEFAULT_DRAWING_TIMEOUT_MS = 240_000;

/** The driver only passes the prompt on to OpenAI's image tool, so a cheap model will do. */
export const DEFAULT_DRIVER = "openai/gpt-5.6-luna";

export interface ImageRequest {
  prompt: string;
  /** `auto`, or WIDTHxHEIGHT. */
  size: string;
  quality: (typeof QUALITIES)[number];
  format: (typeof IMAGE_FORMATS)[number];
  references: { mimeType: string; data: string }[];
}
