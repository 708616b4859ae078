import * as api from "./util/api.ts";

export * from "./util/api.ts";
export default { ...api };
