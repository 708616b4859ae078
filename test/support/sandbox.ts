import { placeholderFor } from "../../base/secrets/placeholders.ts";
import { buildId, hashBundle, hashSources } from "../../sandbox/build.ts";
import { bundle } from "../../sandbox/compile/bundle.ts";
import { Compiler } from "../../sandbox/compile/compiler.ts";
import { Network } from "../../sandbox/effects/http/network.ts";
import { createStorageView, StorageDraft } from "../../sandbox/effects/storage/draft.ts";
import { DEFAULT_LIMITS } from "../../sandbox/limits.ts";
import { NO_PERMISSIONS } from "../../sandbox/permissions.ts";
import { Sandbox } from "../../sandbox/sandbox.ts";
import { effectsWith, openFiles } from "./effects.ts";
import { scratch } from "./scratch.ts";

export const snapshotOf = (name, sources) => ({ name, sources, sourceHash: hashSources(sources) });

/** The sandbox alone, on real workers and a scratch project, with no generations above it. */
export function startSandbox(files = {}) {
  const project = scratch(files);
  const bounds = { root: project.root, hidden: [project.home], readOnly: [project.plugins] };
  const sandbox = new Sandbox(bounds, project.env);
  let compiler: Compiler | undefined;

  /** Bundles `body` as the body of an async `run(input, call)`. It is not checked, and has no examples. */
  async function prepare(body, { imports = "", permissions = {}, limits = {} } = {}) {
    const source = `${imports}
export default { setup(ctx) { ctx.tool({ name: "probe", async run(input, call) {
${body}
} }); } };`;
    const snapshot = snapshotOf("probe", { "probe.ts": source });
    const bundled = await bundle(snapshot);
    const declaration = {
      name: "probe",
      permissions: { ...NO_PERMISSIONS, ...permissions },
      limits: { ...DEFAULT_LIMITS, ...limits },
    };
    const id = buildId(snapshot.sourceHash, hashBundle(bundled), JSON.stringify(declaration));
    return { id, declaration, bundle: () => bundled };
  }

  /** Calls a build's tool against real files and the real loopback network. Its outcome also has `notes`. */
  async function call(
    build,
    { tool = "probe", input = {}, secrets = {}, resolve = undefined, signal = undefined } = {},
  ) {
    const storage = new StorageDraft(createStorageView(new Map()));
    await using network = new Network(build.declaration, new Map(Object.entries(secrets)), {}, resolve);
    const notes = [];
    using files = openFiles(build.declaration, bounds, (note) => notes.push(note));
    const effects = effectsWith({
      files: files.handler,
      http: (request, context) => network.fetch(request, context.signal),
      storage: async (effect) => storage.perform(effect),
      secrets: async (name) => placeholderFor(name),
      note: (note) => notes.push(note),
    });
    const outcome = await sandbox.run(build, { type: "tool", name: tool }, input, effects, { approved: true, signal });
    if (outcome.ok) await files.commit();
    return { ...outcome, notes };
  }

  return {
    ...project,
    sandbox,
    prepare,
    call,
    run: async (body, options = {}) => call(await prepare(body, options), options),
    /** The whole way: bundle, check, declare and examples. */
    compile(name, sources) {
      compiler ??= new Compiler(sandbox);
      return compiler.compile(snapshotOf(name, sources));
    },
    async [Symbol.asyncDispose]() {
      await compiler?.[Symbol.asyncDispose]();
      await sandbox[Symbol.asyncDispose]();
      project[Symbol.dispose]();
    },
  };
}
