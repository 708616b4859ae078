export type { Capability } from "../kernel/capability.ts";
