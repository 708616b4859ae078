export { rhoVersion } from "../sandbox/installation.ts";
