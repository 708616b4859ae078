import { noteHttp2Loaded } from "./node/internal/tls/protocols.ts";
import { refuseMembers } from "./unavailable.ts";

noteHttp2Loaded();

const { constants, settings } = require("node/http2-tables") as Record<"constants" | "settings", object>;

export default {
  ...refuseMembers("http2"),
  constants,
  getDefaultSettings: (): object => ({ ...settings }),
  sensitiveHeaders: Symbol("sensitiveHeaders"),
};
