import { refuseMembers } from "./unavailable.ts";

// Packages call `url` to learn whether a debugger is attached.
export default {
  ...refuseMembers("inspector"),
  url: (): undefined => undefined,
  close: (): void => undefined,
  console,
  // These report to a debugger, and there is none.
  Network: {},
  NetworkResources: {},
  DOMStorage: {},
};
