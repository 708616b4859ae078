import { files } from "./files/files.ts";
import { http } from "./http/http.ts";
import type { AnyKind } from "./kind.ts";
import { programs } from "./programs/programs.ts";
import { random } from "./random/random.ts";
import type { EffectOf } from "./schema.ts";
import { secrets } from "./secrets/secrets.ts";
import { secretValues } from "./secrets/values.ts";
import { sockets } from "./sockets/sockets.ts";
import { sqlite } from "./sqlite/sqlite.ts";
import { storage } from "./storage/storage.ts";
import { tools } from "./tools/tools.ts";

/** Every kind of effect. Add a new one at the end: declarations and reviews list permissions in this order. */
export const KINDS = [
  files,
  http,
  secrets,
  programs,
  tools,
  storage,
  random,
  sockets,
  secretValues,
  sqlite,
] as const satisfies AnyKind[];

/** Everything that a guest can ask of the broker. */
export type Effect = EffectOf<(typeof KINDS)[number]["operations"]>;
