import type { History, RollbackPlan, Status } from "../../../app/service/generations.ts";
import type { Crash, LogLine, PluginDetails } from "../../../app/service/plugins.ts";
import { clip, count, shellQuoteIfNeeded } from "../../../base/text.ts";
import {
  block,
  bold,
  dim,
  green,
  indent,
  joined,
  jsonText,
  lines,
  next,
  paragraphs,
  red,
  type Text,
  t,
  table,
  yellow,
} from "../../shared/text.ts";
import { schemaView } from "../../shared/views/schema.ts";
import { dateTime, describeCrashed, size, versions } from "../../shared/words.ts";

function stateView({ state, probation }: Pick<PluginDetails, "state" | "probation">): Text {
  if (!probation) return state === "proven" ? green(state) : red(state);
  const { successes, needed, crashes } = probation;
  const crashed = crashes > 0 ? `, ${count(crashes, "crash", "crashes")}` : "";
  return yellow(`probation (${successes}/${needed} calls${crashed})`);
}

function nextStep({ safeMode, proposal, plugins }: Status): Text {
  if (safeMode) return next("rho safe-mode off", "lets plugins run again. `rho rollback` works meanwhile.");
  if (proposal) return next("rho approve", "shows the proposal, and asks.");
  const paused = plugins.find(({ state }) => state === "paused");
  if (paused) return next(`rho show ${shellQuoteIfNeeded(paused.name)}`, "says more.");
  const tool = plugins.flatMap(({ tools }) => tools)[0];
  return tool ? next(`rho call ${tool} '{...}'`, "calls a tool.") : next("rho new NAME", "writes a plugin.");
}

export function statusView(status: Status): Text {
  const { generation, safeMode, safeModeReason, proposal, plugins, lostGates } = status;
  const rows = plugins.map((plugin) => [
    bold(plugin.name),
    plugin.version,
    stateView(plugin),
    lines(
      plugin.tools.join(", "),
      !safeMode && plugin.reason && dim(plugin.reason),
      plugin.probation?.kept && dim(plugin.probation.kept),
    ),
  ]);
  return paragraphs(
    lines(
      t`${bold(`Generation ${generation}`)} is active${plugins.length === 0 && ", with no plugins"}.`,
      plugins.length > 0 && indent(table(rows)),
    ),
    lines(
      safeMode && t`${yellow("Safe mode is on, so no plugin runs.")} ${safeModeReason}`,
      lostGates.map(({ plugin, tools }) =>
        yellow(`A crash took away the gate of ${plugin}, so each call of ${tools.join(", ")} asks a person.`),
      ),
      proposal && `A proposal waits: ${proposal.plugins.join(", ")}.`,
      nextStep(status),
    ),
  );
}

export const historyTable = ({ generations }: History): Text =>
  table(
    generations.map(({ generation, reason, time, active }) => [
      active ? green(`* ${generation}`) : `  ${generation}`,
      dim(time === undefined ? "" : dateTime(time)),
      reason,
    ]),
  );

export const historyView = (history: History): Text =>
  paragraphs(
    historyTable(history),
    history.generations.length > 1
      ? next("rho diff A B", "compares two, and `rho rollback [N]` goes back.")
      : next("rho propose", "builds what is in the plugins folder."),
  );

export const rollbackView = ({ changes, storage }: RollbackPlan): Text =>
  lines(
    changes.length > 0 ? "Rolling back changes:" : "That changes no build.",
    indent(
      changes.map((change) => [
        t`${bold(change.plugin)} ${versions(change)}`,
        indent([
          change.crashed && red(`✗ ${describeCrashed(change)}`),
          change.permissionsRegained.map((text) => [
            yellow(`+ it may again ${text}`),
            Object.hasOwn(change.risks, text) && red(`  ! risky: ${change.risks[text]}`),
          ]),
          change.riskyPairs.map((text) => red(`! ${text}`)),
          change.staysDisabled && dim("it stays disabled, until `rho enable`"),
          change.gatesLost.length > 0 &&
            yellow(`! calls of ${change.gatesLost.join(", ")} will no longer pass its gate`),
        ]),
      ]),
    ),
    storage.length > 0 && yellow(`The storage of ${storage.join(", ")} goes back too.`),
  );

const crashView = ({ time, version, in: where, error, file, line, source, input }: Crash): Text =>
  lines(
    t`${dateTime(time)}, version ${version}, in ${where}`,
    t`${red(error.code)}: ${error.message}`,
    file && `at ${file}:${line}: ${source}`,
    t`input: ${clip(jsonText(input).safe, 500)}`,
  );

export function detailsView(details: PluginDetails): Text {
  const { name, version, description, reason, approvedIn, permissions, tools, packages, requires } = details;
  const { calls, failures, crashes, latencyMs, storageBytes, lastCrash } = details;
  const toolLines = tools.map((tool) => [
    t`${bold(tool.name)}: ${tool.description} ${dim(`(${count(tool.calls, "call")}, ${tool.failures} failed)`)}`,
    indent(dim(schemaView(tool.parameters)), "    "),
  ]);
  const required = Object.entries(requires).map((pair) => pair.join(" "));
  const rows = table([
    [dim("State"), lines(stateView(details), reason, details.probation?.kept)],
    approvedIn !== null && [dim("Approved"), `in generation ${approvedIn}`],
    [dim("Permissions"), permissions.length > 0 ? lines(permissions) : "none"],
    tools.length > 0 && [dim("Tools"), lines(toolLines)],
    packages.length > 0 && [dim("Packages"), packages.map((one) => `${one.name} ${one.version}`).join(", ")],
    required.length > 0 && [dim("Requires"), required.join(", ")],
    [dim("Calls"), `${calls}, of which ${failures} failed and ${crashes} crashed`],
    latencyMs !== null && [dim("Latency"), `median ${latencyMs.median} ms, 95th percentile ${latencyMs.p95} ms`],
    [dim("Storage"), size(storageBytes)],
    lastCrash !== null && [dim("Last crash"), crashView(lastCrash)],
  ]);
  return paragraphs(
    lines(joined(" ", bold(name), version, description && dim(description)), indent(rows)),
    next(`rho logs ${shellQuoteIfNeeded(name)}`, "shows what it printed."),
  );
}

export const logView = ({ time, version, level, text }: LogLine): Text =>
  table([[dim(dateTime(time)), dim(version), (/warn|error/.test(level) ? yellow : dim)(level.padEnd(5)), block(text)]]);
