import { refuseMembers } from "./unavailable.ts";

export default refuseMembers("wasi");
