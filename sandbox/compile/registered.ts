import type { Static } from "typebox";
import * as Type from "typebox/type";
import { PLUGIN_EVENTS } from "../build.ts";
import type { AnyKind } from "../effects/kind.ts";
import { KINDS } from "../effects/kinds.ts";
import { MAX } from "../limits.ts";
import { PERMISSION_KEYS, PERMISSIONS, type Permissions } from "../permissions.ts";

// The schema of what a plugin's `setup` registers. Unknown keys are refused, so that a misspelt permission or
// expectation is never silently ignored.

const closed = { additionalProperties: false };
const Text = Type.String();
const Entries = Type.Array(Type.String({ maxLength: 300 }), { maxItems: 100 });
const MapOf = <T extends Type.TSchema>(value: T): Type.TUnsafe<Record<string, Static<T>>> =>
  Type.Unsafe({ type: "object", additionalProperties: value });

const effectFields = KINDS.flatMap((kind: AnyKind) => Object.entries<object>(kind.exampleFields));
const Declared = Type.Unsafe<Partial<Permissions>>({
  type: "object",
  properties: Object.fromEntries(PERMISSION_KEYS.map((key) => [key, PERMISSIONS[key].schema])),
  ...closed,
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
const ToolExample = Type.Object({ ...ExampleFields, output: Type.Optional(Type.Unknown()) }, closed);
const GateExample = Type.Object({ ...ExampleFields, tool: Text }, closed);
const ExampleList = <T extends Type.TSchema>(example: T): Type.TArray<T> => Type.Array(example, { maxItems: 50 });

const Description = Type.String({ minLength: 1, maxLength: 4000 });
const Tool = Type.Object(
  {
    name: Text,
    description: Description,
    parameters: MapOf(Type.Unknown()),
    screen: Type.Optional(Type.Boolean()),
    examples: Type.Optional(ExampleList(ToolExample)),
    examplesFault: Type.Optional(Text),
    stack: Type.Optional(Text),
  },
  closed,
);
const Gate = Type.Object({
  tools: Entries,
  examples: Type.Optional(ExampleList(GateExample)),
  examplesFault: Type.Optional(Text),
  stack: Type.Optional(Text),
});
const Subscription = Type.Object({ type: Type.Enum(PLUGIN_EVENTS), stack: Type.Optional(Text) });
export const Registered = Type.Object(
  {
    name: Text,
    version: Type.String({ maxLength: 64 }),
    description: Description,
    permissions: Type.Optional(Declared),
    limits: Type.Optional(
      Type.Object(
        {
          timeoutMs: Type.Optional(Type.Integer({ minimum: 10, maximum: MAX.timeoutMs })),
          memoryMb: Type.Optional(Type.Integer({ minimum: 8, maximum: MAX.memoryMb })),
        },
        closed,
      ),
    ),
    requires: Type.Optional(MapOf(Type.String({ maxLength: 200 }))),
    tools: Type.Array(Tool, { maxItems: 100 }),
    gates: Type.Array(Gate, { maxItems: 20 }),
    subscriptions: Type.Array(Subscription, { maxItems: 20 }),
  },
  closed,
);

export type Registered = Static<typeof Registered>;
export type Example = Static<typeof ToolExample> & { tool?: string };
