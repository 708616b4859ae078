// What a plugin can't do, and what to do instead. Each of these exists in a guest, so that packages load, and throws
// when it is called. A plugin's own use of one is refused when it is proposed.

const NO_SERVERS =
  "A plugin only opens connections. To try a request handler, call it directly, as in app.fetch(new Request(url)).";
const ONE_THREAD = "A plugin has one thread. Do the work in run, or start a program with node:child_process.";
const NO_WATCHING =
  "Nothing runs between calls. Keep each file's mtimeMs in call.storage, and compare it at the next call.";
const NO_EXIT = "Return, or throw a ToolError.";
const RUN_NODE = 'Run the code in a program instead: call.exec("node", [...]), with "node" in permissions.exec.';
const NO_AUTHORITY = "A plugin can't change its process or the machine. Leave the call out.";

/** The keys are advice. The values name members, as `MODULE.MEMBER`. */
const MEMBERS: Readonly<Record<string, string>> = {
  [NO_SERVERS]: `net.createServer net.Server tls.createServer tls.Server http.createServer http.Server
    https.createServer https.Server http2.createServer http2.createSecureServer http2.performServerHandshake
    http2.Http2ServerRequest http2.Http2ServerResponse`,
  "Use fetch or node:https, which speak HTTP/1.1, with the host in permissions.net.":
    "http2.connect http2.getPackedSettings http2.getUnpackedSettings",
  'There is no UDP. If the service also has a TCP port, use node:net, with "HOST:PORT" in permissions.net.':
    "dgram.createSocket dgram.Socket",
  [ONE_THREAD]: `worker_threads.Worker worker_threads.postMessageToThread worker_threads.moveMessagePortToContext
    worker_threads.locks cluster.fork cluster.Worker`,
  'Use spawn("node", [file]), and exchange lines of JSON over its stdin and stdout.': "child_process.fork",
  [NO_WATCHING]: "fs.watch fs.watchFile fs/promises.watch",
  [NO_EXIT]: "process.exit process.reallyExit process.abort",
  "Join paths with node:path, or give a program its own cwd.": "process.chdir",
  "To stop a program that the plugin started, use its child.kill().": "process.kill",
  "It has no input of its own. Take input through the tool's parameters.": "process.stdin process.openStdin",
  "Use call.secret for keys, or parse another file of settings with util.parseEnv.": "process.loadEnvFile",
  "Use a package that is JavaScript or WebAssembly.": "process.dlopen",
  "Import the file by a fixed path, and rho compiles it.":
    "module.register module.registerHooks module.stripTypeScriptTypes module.runMain",
  "Use the package @jridgewell/trace-mapping.": "module.SourceMap",
  "Use the public module of the same name.": "process.binding process._linkedBinding",
  [NO_AUTHORITY]: `process.setuid process.setgid process.seteuid process.setegid process.setgroups process.initgroups
    os.setPriority`,
  "Use AsyncLocalStorage to carry values through callbacks and promises.": "async_hooks.createHook",
  "Use v8.serialize and v8.deserialize.": "v8.Serializer v8.Deserializer v8.DefaultSerializer v8.DefaultDeserializer",
  "Use process.memoryUsage().": "vm.measureMemory",
  "Give the tool examples instead. To run the project's tests, start them with node:child_process.": `test.test test.it
    test.describe test.suite test.run test.before test.after test.beforeEach test.afterEach test.skip test.todo
    test.only test.expectFailure test.mock test.snapshot test.assert test/reporters.dot test/reporters.junit
    test/reporters.spec test/reporters.tap test/reporters.lcov`,
  "Import the file, or read it with node:fs.": "sea.getAsset sea.getRawAsset sea.getAssetAsBlob sea.getAssetKeys",
  [RUN_NODE]: `process.execve inspector.open inspector.waitForDebugger inspector.Session inspector/promises.open
    inspector/promises.waitForDebugger inspector/promises.Session repl.start repl.REPLServer repl.isValidSyntax
    wasi.WASI trace_events.createTracing v8.getHeapSnapshot v8.writeHeapSnapshot v8.setHeapSnapshotNearHeapLimit
    v8.queryObjects v8.GCProfiler v8.startCpuProfile v8.getCppHeapStatistics`,
};

const ADVICE: ReadonlyMap<string, string> = new Map(
  Object.entries(MEMBERS).flatMap(([advice, names]) => names.split(/\s+/).map((name) => [name, advice] as const)),
);

export const listUnavailable = (module: string): string[] =>
  [...ADVICE.keys()].filter((name) => name.startsWith(`${module}.`)).map((name) => name.slice(module.length + 1));

/** Says why a member can't be used and what to do instead, or returns undefined if it can be. */
export function explainUnavailable(module: string, member: string): string | undefined {
  const advice = ADVICE.get(`${module}.${member}`);
  return advice && `Plugins can't use ${member} of node:${module}. ${advice}`;
}
