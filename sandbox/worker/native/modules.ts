import type { NativeModule } from "./module.ts";

/** The allow-list of native modules. Each is loaded with `require`, so that a worker runs it only on first use. */
export const NATIVE_MODULES: Readonly<Record<string, () => NativeModule>> = {
  crypto: () => (require("./crypto.ts") as typeof import("./crypto.ts")).createCrypto,
  sqlite: () => (require("./sqlite.ts") as typeof import("./sqlite.ts")).createSqlite,
  text: () => (require("./text.ts") as typeof import("./text.ts")).createText,
  tls: () => (require("./tls.ts") as typeof import("./tls.ts")).createTls,
  url: () => (require("./url.ts") as typeof import("./url.ts")).createUrl,
  v8: () => (require("./v8.ts") as typeof import("./v8.ts")).createV8,
  vm: () => (require("./vm.ts") as typeof import("./vm.ts")).createVm,
  zlib: () => (require("./zlib.ts") as typeof import("./zlib.ts")).createZlib,
};
