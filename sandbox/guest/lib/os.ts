import { TEMP_ROOT } from "../../protocol.ts";
import { memoryLimitBytes } from "../bridge.ts";
import { USER_ID } from "./process/identity.ts";
import { refuse } from "./unavailable.ts";

// These values are made up and fixed, so that a plugin learns nothing about the machine.

const NAME = "plugin";

export const EOL = "\n";
export const devNull = "/dev/null";
export const constants: object = require("node/bindings/constants").os;
export const platform = (): string => "linux";
export const type = (): string => "Linux";
export const release = (): string => "6.0.0";
export const version = (): string => "#1 SMP";
export const arch = (): string => "x64";
export const machine = (): string => "x86_64";
export const endianness = (): string => "LE";
export const hostname = (): string => "localhost";
export const tmpdir = (): string => TEMP_ROOT;
/** No file is ever there. */
export const homedir = (): string => `/home/${NAME}`;
export const userInfo = (): object => ({
  uid: USER_ID,
  gid: USER_ID,
  username: NAME,
  homedir: homedir(),
  shell: "/bin/sh",
});
export const cpus = (): object[] => [
  { model: "unknown", speed: 0, times: { user: 0, nice: 0, sys: 0, idle: 0, irq: 0 } },
];
export const availableParallelism = (): number => 1;
export const totalmem = (): number => memoryLimitBytes();
export const freemem = (): number => process.availableMemory();
export const loadavg = (): number[] => [0, 0, 0];
export const uptime = (): number => process.uptime();
export const networkInterfaces = (): object => ({});
export const getPriority = (): number => 0;
export const setPriority: () => never = refuse("os", "setPriority");
