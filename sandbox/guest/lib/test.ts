import { refuse, refuseMembers } from "./unavailable.ts";

export default Object.assign(refuse("test", "test"), refuseMembers("test"));
