import { availableParallelism, totalmem } from "node:os";
import { MB } from "../../../base/bytes.ts";
import { type Limits, programMemoryMb } from "../../limits.ts";
import { LIST, type Permission, parseNames } from "../permission.ts";
import { findLeak } from "../risk.ts";

const PROGRAM_NAME = /^\w[\w.+-]{0,63}$/;

export interface ExecPermissions {
  exec: string[];
  /** The entries of `exec` that run with the project's toolchain. See `toolchain`. */
  toolchain: string[];
}

/** Test runners start a process for each core, so a toolchain gets this much for each, up to half the machine. */
const MB_PER_CORE = 512;

/** The memory that one of this plugin's programs may use on this machine. */
export function findProgramMemoryMb({ memoryMb }: Limits, { toolchain }: Pick<ExecPermissions, "toolchain">): number {
  const forCores = Math.min(MB_PER_CORE * availableParallelism(), Math.floor(totalmem() / MB / 2));
  return Math.max(programMemoryMb(memoryMb), toolchain.length > 0 ? forCores : 0);
}

export const exec: Permission<string[], { value: string; memoryMb: number }> = {
  ...LIST,
  traits: ["reads", "external", "delegates", "programs", "isolated"],
  sample: '["git"]',
  neededBy: /^call\.exec$|^child_process\.(exec|execFile|spawn)(Sync)?$/,
  parse: (given, reportProblem) =>
    parseNames(given, reportProblem, PROGRAM_NAME, 'must be a program\'s name, like "git", with no path or arguments'),
  listGrants: (declared, limits, all: ExecPermissions) =>
    declared.map((value) => ({ value, memoryMb: findProgramMemoryMb(limits, all) })),
  covers: (held, wanted) => held.value === wanted.value && held.memoryMb >= wanted.memoryMb,
  describe: ({ value, memoryMb }) =>
    `run the program ${value}, which can use ${memoryMb} MB and read the project, but no file of keys unless granted`,
  // A program is confined to what `write` and `net` grant, and those have their own marks.
  findRisks: (_grant, context) => findLeak("any file that the program reads", context),
};

/**
 * Records that a build's programs may come from the project, and may write every file that `write` grants. A build that
 * was approved before rho allowed that has no such list, so its programs still write only folders granted as `DIR/**`.
 */
export const toolchain: Permission = {
  ...LIST,
  isDerived: true,
  traits: [],
  sample: exec.sample,
  neededBy: /(?!)/,
  parse: (_given, _reportProblem, earlier: Pick<ExecPermissions, "exec">) => earlier.exec,
  // The review and the least permissions speak of these entries under `exec`, where the plugin wrote them.
  listGrants: () => [],
  describe: ({ value }) => `run the program ${value}`,
  split: () => ({ used: [], unused: [], smallest: [] }),
};
