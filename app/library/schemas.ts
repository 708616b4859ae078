import * as Type from "typebox/type";
import { type Attachment, MAX_ATTACHED, type ResolveAttachment } from "../../agent/attachments/input.ts";
import type { CredentialStore } from "../../agent/models/credentials.ts";
import { optionalFields, strictObject } from "../../base/schema.ts";
import type { Policy } from "../../generations/lifecycle/policy.ts";
import type { Capability } from "../../kernel/capability.ts";

export const text = Type.String();
export const flag = Type.Boolean();
export const natural = Type.Integer({ minimum: 0 });
const integer = Type.Integer();
const word = Type.String({ minLength: 1, maxLength: 200 });
const names = Type.Array(text, { minItems: 1 });
const attachments = Type.Unsafe<readonly Attachment[]>({ type: "array", maxItems: MAX_ATTACHED.files });
/** Accepts anything: `Work.run` checks that the value is an `AbortSignal`. */
const signal = Type.Unsafe<AbortSignal>({});

export const AGENT_OPTIONS = optionalFields({
  model: text,
  baseUrl: text,
  budgetTokens: integer,
  budgetUsd: Type.Number(),
  resume: text,
  /** Returns the bytes of an attachment that has a `ref`, before each model call that sends it. */
  resolveAttachment: Type.Unsafe<ResolveAttachment>({ type: "function" }),
});

export const RHO_OPTIONS = optionalFields({
  /** A folder in the project. The default is the working directory. */
  cwd: text,
  /** Where state is kept. The default is `RHO_HOME`, or else `~/.rho`. */
  home: text,
  /** The plugins folder, if it is not the project's `.rho/plugins`. */
  plugins: text,
  /** Built-in capabilities by name, and your own objects, in load order. With only objects, the defaults load too. */
  capabilities: Type.Unsafe<readonly (string | Capability)[]>({ type: "array" }),
  /** Proposes whatever is saved in the plugins folder. */
  watch: flag,
  /** Overrides the project's saved approval policy, for what this instance proposes. */
  approve: Type.Unsafe<Policy>({ type: "string" }),
  /** Turns on safe mode for this instance alone. */
  safe: flag,
  /** Stores model keys and sign-ins, in place of the file in `home`. */
  credentials: Type.Unsafe<CredentialStore>({ type: "object", required: ["read", "update"] }),
  /** Pass this, even as `{}`, to enable `prompt` and read RHO.md. Fields mirror flags: `baseUrl` is `--base-url`. */
  agent: Type.Unsafe<Type.Static<typeof AGENT_OPTIONS>>({ type: "object" }),
});

export type RhoOptions = Type.Static<typeof RHO_OPTIONS>;

export const PROPOSE = optionalFields({ retry: flag, frozen: flag, note: text, signal });
export const APPROVE = strictObject({
  digest: text,
  only: Type.Optional(Type.Array(text)),
  /** A review's `troubles`. The approval then fails as `stale` if newer calls have made the replay worse. */
  troubles: Type.Optional(Type.Record(text, natural)),
});
export const REJECT = optionalFields({ digest: text, only: names, reason: text });
export const ROLLBACK = optionalFields({ generation: integer, storage: flag, only: names, from: integer });
export const GC = optionalFields({ keep: natural });
export const ADD = optionalFields({ name: text, force: flag, signal });
export const TRY = optionalFields({ live: flag, signal });
export const TEST = optionalFields({ signal });
export const RECORDS = optionalFields({ recording: flag });
export const PLAN_UNDO = optionalFields({ checkpoint: integer, only: names, overwrite: flag });
export const UNDO = optionalFields({ ...PLAN_UNDO.properties, digest: text });
export const PROMPT = optionalFields({ signal, attachments, from: { type: "object" }, instruction: text });
export const PROMPT_FROM = strictObject({ model: word, purpose: Type.Optional(word) });

export const QUESTION = strictObject({
  model: word,
  prompt: Type.String({ pattern: "\\S" }),
  purpose: Type.Optional(word),
  system: Type.Optional(Type.String({ minLength: 1 })),
  includeConversation: Type.Optional(flag),
  attachments: Type.Optional(attachments),
  tools: Type.Optional(Type.Array(text)),
  signal: Type.Optional(signal),
});

export const ATTACHMENT = optionalFields({
  path: Type.String({ minLength: 1 }),
  data: Type.Unknown(),
  ref: Type.String({ minLength: 1, maxLength: 2000 }),
  name: text,
});
