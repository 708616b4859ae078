// Shows the details of a plugin's change. summary.ts has the lines that come before them.
import type { Change, ReviewedChange } from "../../../app/service/proposals.ts";
import { clip, count, listSome } from "../../../base/text.ts";
import { describeCodeNotShown, describeFiles, describePackages } from "../review-words.ts";
import { bold, dim, green, indent, lines, paragraphs, red, type Text, t, table, yellow } from "../text.ts";
import { wrap } from "../width.ts";
import { versions } from "../words.ts";
import { diffView } from "./diff.ts";
import { briefReplayView, replayView } from "./replay.ts";
import { schemaView } from "./schema.ts";

/** What the details show only on request. */
export interface Extras {
  /** Every distinct call that isn't the same, and not one of each group. */
  calls?: boolean;
  /** Every package, and not only the direct ones. */
  packages?: boolean;
  source?: boolean;
}

export const EVERYTHING: Extras = { calls: true, packages: true, source: true };

const MAX_CLAIM_CHARS = 120;

const warning = (text: string): Text => yellow(`! ${text}`);

export function permissionsView(change: Change, hasKept: boolean): Text {
  const { permissionsAdded, permissionsRemoved, permissionsKept, risks, riskyPairs, to } = change;
  const isSame = permissionsAdded.length + permissionsRemoved.length === 0;
  return lines(
    isSame && green(permissionsKept.length > 0 ? "no change" : "none"),
    permissionsAdded.map((text) => [
      bold(`+ ${text}`),
      Object.hasOwn(risks, text) && indent(warning(`risky: ${risks[text]}`)),
    ]),
    permissionsRemoved.map((text) => `- ${text}`),
    hasKept && permissionsKept.map((text) => dim(`  ${text} (as before)`)),
    to !== null && (hasKept || permissionsAdded.length > 0) && riskyPairs.map(warning),
  );
}

const SIGNS = { added: "+", removed: "-", changed: "~" };

const toolsView = (changes: Change["tools"]): Text =>
  lines(
    changes.map(({ name, status, description, oldDescription, parameters, schemaDiff, screen, breaking }) => [
      t`${SIGNS[status]} ${bold(name)}${status === "added" && `: ${description}`}`,
      indent(
        [
          screen !== undefined && (screen ? "It is a screen." : "It is no longer a screen."),
          oldDescription !== undefined && [red(`- ${oldDescription}`), green(`+ ${description}`)],
          schemaDiff === undefined ? parameters && dim(schemaView(parameters)) : diffView(schemaDiff),
          breaking.map((how) => warning(`breaking: ${how}`)),
        ],
        "    ",
      ),
    ]),
  );

/** A few rows, in which what the plugin or its author wrote is cut short. */
export function briefView(change: ReviewedChange): Text {
  const { description, note, tools, packages, replay, warnings, to } = change;
  const names = tools.map(({ name, status }) => `${SIGNS[status]} ${name}`);
  return table([
    [dim("Purpose"), clip(description, MAX_CLAIM_CHARS)],
    note !== undefined && [dim("Author says"), clip(note, MAX_CLAIM_CHARS)],
    [dim("Permissions"), permissionsView(change, false)],
    names.length > 0 && [dim("Tools"), listSome(names, 6)],
    packages.length > 0 && [dim("Packages"), describePackages(change)],
    to !== null && [dim("Replay"), briefReplayView(replay)],
    warnings.length > 0 && [dim("Warnings"), lines(warnings.map(warning))],
  ]);
}

type AnyChange = Change & Partial<ReviewedChange>;

function changeView(change: AnyChange, extras: Extras): Text {
  const { plugin, description, note, needs = [], packages, examples, replay, warnings, to } = change;
  const listed = extras.packages && packages.map((one) => `  ${one.name} ${versions(one)}`);
  return lines(
    t`${bold(plugin)} ${versions(change)}`,
    indent(
      table([
        [dim("Purpose"), description],
        note !== undefined && [dim("Author says"), note],
        needs.length > 0 && [dim("Needs"), `the change to ${needs.join(", ")}, which is waiting too`],
        [dim("Permissions"), permissionsView(change, true)],
        [dim("Tools"), change.tools.length > 0 ? toolsView(change.tools) : "no change"],
        packages.length > 0 && [dim("Packages"), lines(describePackages(change), listed)],
        to !== null && [dim("Examples"), count(examples, "passes", "pass")],
        to !== null && replay && [dim("Replay"), replayView(replay, extras.calls ?? false)],
        warnings.length > 0 && [dim("Warnings"), lines(warnings.map(warning))],
        [dim("Source"), lines(describeFiles(change), describeCodeNotShown(change))],
      ]),
    ),
  );
}

/** The details of each change, wrapped to `width`, and then any source. */
export function detailsView(changes: AnyChange[], extras: Extras, width: number): Text {
  const files = extras.source ? changes.flatMap((change) => change.files) : [];
  return paragraphs(
    changes.map((change) => lines(wrap(changeView(change, extras), width))),
    files.map(({ file, status, diff }) => lines(bold(`${file} (${status})`), diffView(diff))),
  );
}
