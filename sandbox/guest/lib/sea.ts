import { refuseMembers } from "./unavailable.ts";

export default { ...refuseMembers("sea"), isSea: (): boolean => false };
