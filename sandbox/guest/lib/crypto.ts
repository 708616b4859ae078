import * as api from "./crypto/api.ts";

export * from "./crypto/api.ts";
export default { ...api };
