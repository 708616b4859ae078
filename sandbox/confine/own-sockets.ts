// Lets a program use the Unix sockets that it makes, as tsx and Python's multiprocessing do, and no others.
//
// sandbox-runtime's seccomp helper can't see a socket's path, so it forbids them all, and a read-only mount doesn't stop
// a connection. Landlock can tell who made a socket, from Linux 7.1. Where it can, this takes the helper's place:
//
//   the helper                                 here
//   forbids Unix sockets                       Landlock forbids those made outside the program
//   hides the relays in a PID namespace        Landlock forbids tracing or signalling them
//   forbids new namespaces and mounts          bubblewrap's `--disable-userns` and `--cap-drop ALL`
//   forbids VM sockets and io_uring            `createFilter`
//
// Node can't make these system calls, so the system's Perl does.
import { spawnSync } from "node:child_process";
import { release } from "node:os";

const PERL = "/usr/bin/perl";
const PROBE_MS = 10_000;

/** The numbers that differ between processors. `audit` is how seccomp names the processor. */
const PROCESSORS: Partial<Record<NodeJS.Architecture, { audit: number; socket: number; prctl: number }>> = {
  x64: { audit: 0xc000003e, socket: 41, prctl: 157 },
  arm64: { audit: 0xc00000b7, socket: 198, prctl: 167 },
};

const [IO_URING_SETUP, CREATE_RULESET, ADD_RULE, RESTRICT_SELF] = [425, 444, 445, 446];
const [FS_REFER, FS_RESOLVE_UNIX] = [1 << 13, 1 << 16];
const [SCOPE_ABSTRACT_SOCKET, SCOPE_SIGNAL] = [1, 2];
const [RULE_PATH_BENEATH, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, AF_VSOCK] = [1, 22, 2, 40];
const FIRST_X32_CALL = 0x40000000;

/** Returns a seccomp program. Each row is an operation, how many rows to skip if true and if false, and an operand. */
function createFilter(audit: number, socket: number): number[][] {
  const [load, ifEqual, ifAtLeast, give] = [0x20, 0x15, 0x35, 0x06];
  const offsets = { call: 0, processor: 4, firstArgument: 16 };
  const verdicts = { allow: 0x7fff0000, eperm: 0x00050001, kill: 0x80000000 };
  return [
    [load, 0, 0, offsets.processor],
    [ifEqual, 1, 0, audit],
    [give, 0, 0, verdicts.kill],
    [load, 0, 0, offsets.call],
    [ifAtLeast, 4, 0, FIRST_X32_CALL],
    [ifEqual, 3, 0, IO_URING_SETUP],
    [ifEqual, 0, 3, socket],
    [load, 0, 0, offsets.firstArgument],
    [ifEqual, 0, 1, AF_VSOCK],
    [give, 0, 0, verdicts.eperm],
    [give, 0, 0, verdicts.allow],
  ];
}

/** The script restricts itself and then runs its arguments. If any step fails, nothing runs. */
function createScript(audit: number, socket: number, prctl: number): string {
  const filter = createFilter(audit, socket);
  return [
    `my $handled = pack("QQQ", ${FS_REFER | FS_RESOLVE_UNIX}, 0, ${SCOPE_ABSTRACT_SOCKET | SCOPE_SIGNAL});`,
    `my $rules = syscall(${CREATE_RULESET}, $handled, length $handled, 0); $rules >= 0 or die "Landlock: $!";`,
    // Any ruleset forbids moving a file to another folder, unless a rule allows that.
    `open(my $root, "<", "/") or die "/: $!"; my $moves = pack("Ql", ${FS_REFER}, fileno $root);`,
    `syscall(${ADD_RULE}, $rules, ${RULE_PATH_BENEATH}, $moves, 0) == 0 or die "Landlock: $!";`,
    `syscall(${RESTRICT_SELF}, $rules, 0) == 0 or die "Landlock: $!";`,
    `my $rows = pack("(SCCL)*", ${filter.join()}); my $filter = pack("Sx6P", ${filter.length}, $rows);`,
    `syscall(${prctl}, ${PR_SET_SECCOMP}, ${SECCOMP_MODE_FILTER}, $filter, 0, 0) == 0 or die "seccomp: $!";`,
    'delete $ENV{PERL_BADLANG}; exec { $ARGV[0] } @ARGV or die "$ARGV[0]: $!";',
  ].join(" ");
}

const quote = (word: string): string => `'${word.replaceAll("'", "'\\''")}'`;

// Boundary: program -> machine. Perl runs before the launcher sets the plugin's variables, so none can affect it.
/** Returns a shell line that runs `script` with only its own sockets, or undefined if this machine can't do that. */
export function restrictToOwnSockets(script: string, bwrap: string, bash: string): string | undefined {
  const numbers = PROCESSORS[process.arch];
  if (!numbers || Number.parseInt(release(), 10) < 7) return undefined;
  const perl = [PERL, "-e", createScript(numbers.audit, numbers.socket, numbers.prctl), "--", bash, "--norc", "-c"];
  const probe = ["--unshare-user", "--disable-userns", "--ro-bind", "/", "/", "--dev", "/dev", "--", ...perl, ":"];
  if (spawnSync(bwrap, probe, { env: {}, stdio: "ignore", timeout: PROBE_MS }).status !== 0) return undefined;
  // Perl would warn of a locale that is not installed.
  return `PERL_BADLANG=0 exec ${[...perl, script].map(quote).join(" ")}`;
}
