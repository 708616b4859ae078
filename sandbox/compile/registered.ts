import * as Type from "typebox/type";
import { dictionary, optionalFields, strictObject } from "../../base/schema.ts";
import { PLUGIN_EVENTS } from "../build.ts";
import type { AnyKind } from "../effects/kind.ts";
import { KINDS } from "../effects/kinds.ts";
import { MAX } from "../limits.ts";
import { DECLARED_KEYS, PERMISSIONS, type Permissions } from "../permissions.ts";

// The schema of what a plugin's `setup` registers. Unknown keys are refused, so that a misspelt permission or
// expectation is never silently ignored.

const Text = Type.String();
const Entries = Type.Array(Type.String({ maxLength: 300 }), { maxItems: 100 });

const effectFields = KINDS.flatMap((kind: AnyKind) => Object.entries<object>(kind.exampleFields));
const Declared = Type.Unsafe<Partial<Permissions>>(
  optionalFields(Object.fromEntries(DECLARED_KEYS.map((key) => [key, PERMISSIONS[key].schema]))),
);
const Limits = optionalFields({
  timeoutMs: Type.Integer({ minimum: 10, maximum: MAX.timeoutMs }),
  memoryMb: Type.Integer({ minimum: 8, maximum: MAX.memoryMb }),
});

const ExampleFields = {
  name: Type.Optional(Text),
  input: Type.Optional(Type.Unknown()),
  error: Type.Optional(Text),
  ...Object.fromEntries(effectFields.map(([field, schema]) => [field, Type.Optional(Type.Unsafe(schema))])),
  now: Type.Optional(Text),
  timeZone: Type.Optional(Text),
  locale: Type.Optional(Text),
};
const ToolExample = strictObject({ ...ExampleFields, output: Type.Optional(Type.Unknown()) });
const GateExample = strictObject({ ...ExampleFields, tool: Text });
const ExampleList = <T extends Type.TSchema>(example: T): Type.TArray<T> => Type.Array(example, { maxItems: 50 });

const Description = Type.String({ minLength: 1, maxLength: 4000 });
const Tool = strictObject({
  name: Text,
  description: Description,
  parameters: dictionary(Type.Unknown()),
  screen: Type.Optional(Type.Boolean()),
  examples: Type.Optional(ExampleList(ToolExample)),
  examplesFault: Type.Optional(Text),
  stack: Type.Optional(Text),
});
const Gate = Type.Object({
  tools: Entries,
  examples: Type.Optional(ExampleList(GateExample)),
  examplesFault: Type.Optional(Text),
  stack: Type.Optional(Text),
});
const Subscription = Type.Object({ type: Type.Enum(PLUGIN_EVENTS), stack: Type.Optional(Text) });
export const Registered = strictObject({
  name: Text,
  version: Type.String({ maxLength: 64 }),
  description: Description,
  permissions: Type.Optional(Declared),
  limits: Type.Optional(Limits),
  requires: Type.Optional(dictionary(Type.String({ maxLength: 200 }))),
  tools: Type.Array(Tool, { maxItems: 100 }),
  gates: Type.Array(Gate, { maxItems: 20 }),
  subscriptions: Type.Array(Subscription, { maxItems: 20 }),
  pendingTimers: Type.Array(Type.Object({ repeats: Type.Boolean(), stack: Text })),
});

export type Registered = Type.Static<typeof Registered>;
export type Example = Type.Static<typeof ToolExample> & { tool?: string };
