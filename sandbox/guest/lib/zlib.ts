import * as api from "./zlib/api.ts";

export * from "./zlib/api.ts";
export default { ...api };
