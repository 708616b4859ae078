import EventEmitter from "node:events";
import { refuseMembers } from "./unavailable.ts";

// A plugin is a primary with no workers.
export default Object.assign(new EventEmitter(), refuseMembers("cluster"), {
  isPrimary: true,
  isMaster: true,
  isWorker: false,
  workers: {},
  settings: {},
  SCHED_NONE: 1,
  SCHED_RR: 2,
  schedulingPolicy: 2,
  setupPrimary: (): void => undefined,
  setupMaster: (): void => undefined,
  disconnect: (done?: () => void): void => done && process.nextTick(done),
});
