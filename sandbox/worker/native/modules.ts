import type { NativeModule } from "./module.ts";

/** The allow-list of native modules. Each is loaded with `require`, so that a worker runs it only on first use. */
export const NATIVE_MODULES: Readonly<Record<string, () => NativeModule>> = {
  sqlite: () => (require("./sqlite.ts") as typeof import("./sqlite.ts")).createSqlite,
  text: () => (require("./text.ts") as typeof import("./text.ts")).createText,
  tls: () => (require("./tls.ts") as typeof import("./tls.ts")).createTls,
  url: () => (require("./url.ts") as typeof import("./url.ts")).createUrl,
};
