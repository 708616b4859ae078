import type { Needs, TestResults, TrialReport, TrialResult } from "../../../app/service/plugins.ts";
import { clip, count, shellQuoteIfNeeded } from "../../../base/text.ts";
import {
  block,
  bold,
  dim,
  green,
  indent,
  jsonText,
  lines,
  next,
  type Part,
  paragraphs,
  red,
  type Text,
  t,
  table,
  valueView,
  yellow,
} from "../../shared/text.ts";
import { diffView } from "../../shared/views/diff.ts";
import { failureView } from "../../shared/views/failure.ts";
import { problemsView } from "../../shared/views/proposing.ts";

type Row = [Part, Part] | false;

const isEmpty = (permissions: Needs["used"]): boolean => Object.keys(permissions).length === 0;

/** Shows permissions in the syntax of a plugin's source, such as `read: ["docs/**"]`. */
const permissionsView = (permissions: Needs["used"]): Text =>
  isEmpty(permissions)
    ? t`no permission`
    : lines(Object.entries(permissions).map(([key, entries]) => t`${key}: ${jsonText(entries)}`));

const permissionRows = ({ used, unused, smallest }: Needs): Row[] => [
  [dim("Used"), permissionsView(used)],
  !isEmpty(unused) && [dim("Not used"), yellow(permissionsView(unused))],
  JSON.stringify(smallest) !== JSON.stringify(used) && [dim("Smallest set"), permissionsView(smallest)],
];

const logsRow = (logs: TrialReport["logs"]): Row =>
  logs.length > 0 && [
    dim("Printed"),
    lines(logs.map(({ level, text }) => (/warn|error/.test(level) ? yellow(block(text)) : block(text)))),
  ];

/** A failed run may have stopped before using all its permissions, so its report suggests no smaller set. */
function reportView(report: TrialReport & { ok: boolean }): Text {
  const { logs, withheld, storage, files, moreFiles, permissions } = report;
  const stored = storage.map(({ key, value }) =>
    value === undefined ? t`delete ${jsonText(key)}` : t`set ${jsonText(key)} to ${clip(JSON.stringify(value), 200)}`,
  );
  return paragraphs(
    indent(
      table([
        logsRow(logs),
        withheld.length > 0 && [dim("Refused"), yellow(lines(withheld))],
        stored.length > 0 && [dim("Would store"), lines(stored)],
        ...permissionRows(permissions).slice(0, report.ok ? undefined : 1),
      ]),
    ),
    files.map(({ file, status, diff }) => lines(bold(`${file} (would be ${status})`), diff !== "" && diffView(diff))),
    moreFiles > 0 && `${count(moreFiles, "more file")} would change.`,
  );
}

function nextStepView({ source }: TrialReport, tool: string): Text {
  if (source === "active")
    return next(`rho call ${shellQuoteIfNeeded(tool)} '{...}'`, "runs it for real: it is active.");
  return source === "proposed"
    ? next("rho approve", "reviews it: it is proposed.")
    : next("rho propose", "proposes it.");
}

export function triedView(tried: TrialResult, tool: string): Text {
  const again = `rho try ${shellQuoteIfNeeded(tool)} '{...}'`;
  if ("problems" in tried) return paragraphs(problemsView(tried.problems), next(again, "again, once that is fixed."));
  const { plugin, version, live, withheld, file, line } = tried;
  const what = live ? "Its own writes were not saved, and all else was real." : "Nothing was changed.";
  const result = tried.ok
    ? valueView(tried.output)
    : lines(failureView(tried.error), file && indent(`at ${file}:${line}`));
  const hint = tried.ok ? nextStepView(tried, tool) : next(again, "again, once that is fixed.");
  return paragraphs(
    lines(
      t`${tried.ok ? green("✓") : red("✗")} Tried ${bold(tool)} of ${plugin} ${version}. ${what}`,
      indent(result, dim("│ ")),
    ),
    reportView(tried),
    withheld.length > 0 ? next(`${again} --live`, "lets it do what was refused, for real.") : hint,
  );
}

export function testedView({ ok, plugins, problems }: TestResults): Text {
  if (plugins.length === 0) return lines("The plugins folder has no plugin.", next("rho new NAME", "writes one."));
  return paragraphs(
    plugins.map((tested) =>
      tested.ok
        ? lines(
            t`${green("✓")} ${bold(tested.plugin)} ${tested.version}: ${count(tested.examples, "example passes", "examples pass")}`,
            indent(table([logsRow(tested.logs), ...permissionRows(tested.permissions)])),
          )
        : lines(
            problemsView(problems.filter(({ plugin }) => plugin === tested.plugin)),
            tested.logs.length > 0 && indent(table([logsRow(tested.logs)])),
          ),
    ),
    ok ? next("rho propose", "proposes what changed.") : next("rho test", "again, once that is fixed."),
  );
}
