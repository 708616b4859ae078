// Goes with `App`.
export type { History, RollbackPlan, Status } from "./generations.ts";
export type { Crash, LogLine, PluginDetails, Recordings } from "./plugins.ts";
export type { Change, Policy, Proposing, ReplayReport, Review } from "./proposals.ts";
export type { Secrets } from "./secrets.ts";
