// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the shell expands them.

// Boundary: plugin -> shell. sandbox-runtime runs only shell text, so it gets this fixed script, which reads the
// command's arguments and variables from files as data.
/** The first code inside the confinement. It reports to the watchdog on descriptor 3: see child.ts. */
export const LAUNCHER: string = [
  // Descriptors that rho itself inherited must not reach the program.
  'for fd in /dev/fd/*; do fd=${fd##*/}; [[ $fd == [0-3] || $fd == *[!0-9]* ]] || eval "exec $fd>&-"; done',
  '[ -z "$RHO_PROXY_ALL" ] || unset NO_PROXY no_proxy',
  // Starts the relays of relays.ts, and waits until each listens.
  "set -- $RHO_RELAYS",
  "while (( $# )); do",
  "  token=${HTTP_PROXY%@*}",
  '  relay="PROXY:127.0.0.1:$2:$3,proxyport=${HTTP_PROXY##*:},proxyauth=srt:${token##*:}"',
  '  "$RHO_SOCAT" "TCP4-LISTEN:$3,bind=$1,fork,backlog=128" "$relay" >/dev/null 2>&1 3>&- &',
  '  until [[ $(</proc/net/tcp) == *"$4 00000000:0000 0A"* ]]; do kill -0 $! 2>/dev/null || break; done',
  "  disown; shift 4",
  "done",
  'words=(); while IFS= read -r -d "" word; do words+=("$word"); done < "$RHO_OWN/words"',
  'cd "$RHO_CWD" || exit',
  // The command is in "$@" before any variable is set, so no variable can change it.
  "start() {",
  '  echo "started $BASHPID" >&3',
  '  while IFS= read -r -d "" RHO_WORD; do export -- "$RHO_WORD"; done < "$RHO_OWN/variables"',
  // Java ignores HOME and TMPDIR, and can't write the folders that it would use.
  `  export JAVA_TOOL_OPTIONS="-Duser.home='$HOME' -Djava.io.tmpdir='$TMPDIR' $JAVA_TOOL_OPTIONS"`,
  "  unset RHO_OWN RHO_PROXY_ALL RHO_RELAYS RHO_SOCAT RHO_CWD RHO_WAITS RHO_WORD OLDPWD",
  '  exec "$@" 3>&-',
  "}",
  '[ -n "$RHO_WAITS" ] || start "${words[@]}"',
  // A status of 137 may be SIGKILL or `exit 137`. Bash prints a line such as "Killed" only for the first.
  '{ (start "${words[@]}") 2>&4 4>&-; } 4>&2 2>&3',
  "exit $?",
].join("\n");
