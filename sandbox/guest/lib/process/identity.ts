// What `process` and node:os say of the machine. It is made up and fixed, so that a plugin learns nothing about the real
// one, and behaves the same on each.

export const USER_ID = 1000;
const EXEC_PATH = "/usr/local/bin/node";

/** Those of the Node whose modules a guest runs. The build writes them. */
const { versions } = require("node/versions") as { versions: NodeJS.ProcessVersions };

export const IDENTITY = {
  title: "node",
  version: `v${versions.node}`,
  versions,
  release: { name: "node" },
  platform: "linux",
  arch: "x64",
  pid: 1,
  ppid: 0,
  execPath: EXEC_PATH,
  argv0: "node",
  argv: [EXEC_PATH, "plugin"],
  execArgv: [],
  debugPort: 9229,
  allowedNodeEnvironmentFlags: new Set<string>(),
  config: { target_defaults: {}, variables: {} },
  features: {
    inspector: false,
    debug: false,
    uv: true,
    ipv6: true,
    tls: true,
    tls_alpn: true,
    tls_sni: true,
    tls_ocsp: false,
    openssl_is_boringssl: false,
    cached_builtins: true,
    require_module: true,
    typescript: false,
  },
  report: { excludeNetwork: true, getReport: (): object => ({ header: {}, sharedObjects: [] }) },
};
