import type { Json } from "./json.ts";

/** A failure as data: a stable code, and a message that names the cause and the remedy. */
export interface Failure {
  code: string;
  message: string;
}

export type Result = { ok: true; output: Json } | { ok: false; error: Failure };

export class RhoError extends Error {
  override readonly name: string = "RhoError";
  readonly code: string;
  /** What went wrong. The message is this, followed by the remedy. */
  readonly problem: string;
  readonly remedy: string | undefined;

  constructor(code: string, { problem, remedy }: { problem: string; remedy?: string }) {
    super(remedy ? `${problem} ${remedy}` : problem);
    this.code = code;
    this.problem = problem;
    this.remedy = remedy;
  }
}

export const denied = (problem: string, remedy?: string): RhoError => new RhoError("denied", { problem, remedy });

export const tooLarge = (problem: string, remedy?: string): RhoError => new RhoError("too_large", { problem, remedy });

export const invalidInput = (problem: string, remedy?: string): RhoError =>
  new RhoError("invalid_input", { problem, remedy });

/** The error of a tool that can't do what was asked, although its input is valid. */
export const toolError = (problem: string, remedy?: string): RhoError =>
  new RhoError("tool_error", { problem, remedy });

/** Returns the text of any thrown value. It never throws, even if the value's `toString` does. */
export function errorMessage(error: unknown): string {
  try {
    return error instanceof Error ? error.message : String(error);
  } catch {
    return "Something was thrown that can't be shown as text.";
  }
}

/** The `code` of a RhoError or of one of Node's errors. */
export const errorCode = (error: unknown): string | undefined =>
  error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : undefined;

/** Keeps only an error's code and message, so that the host's stack trace never reaches a plugin or a model. */
export const toFailure = (error: unknown, fallbackCode: string): Failure => ({
  code: error instanceof RhoError ? error.code : fallbackCode,
  message: errorMessage(error),
});

export const toError = ({ code, message }: Failure): RhoError => new RhoError(code, { problem: message });
