import { refuseMembers } from "./unavailable.ts";

export default { ...refuseMembers("trace_events"), getEnabledCategories: (): undefined => undefined };
