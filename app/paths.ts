export { writeAtomically } from "../sandbox/atomic-write.ts";
export { INSTALLATION } from "../sandbox/installation.ts";
export { findProgram, isWithin, realPath } from "../sandbox/paths.ts";
