// What a front end needs before it opens rho. Nothing here loads anything heavy.
export { THINKING_LEVELS } from "../agent/options.ts";
