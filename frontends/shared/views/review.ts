// Shows a proposal to the person who decides on it.
import type { Change, Review } from "../../../app/service/proposals.ts";
import { isObject } from "../../../base/json.ts";
import { count } from "../../../base/text.ts";
import {
  bold,
  dim,
  green,
  indent,
  joined,
  jsonText,
  lines,
  paragraphs,
  red,
  type Text,
  t,
  table,
  yellow,
} from "../text.ts";
import { versions } from "../words.ts";
import { diffView } from "./diff.ts";
import { replaySummary, replayView } from "./replay.ts";

const warning = (text: string): Text => yellow(`! ${text}`);

function permissionsView({
  permissionsAdded,
  permissionsRemoved,
  permissionsKept,
  risks,
  riskyPairs,
  to,
}: Change): Text {
  const isSame = permissionsAdded.length + permissionsRemoved.length === 0;
  return lines(
    isSame && green(permissionsKept.length > 0 ? "no change" : "none"),
    permissionsAdded.map((text) =>
      joined("  ", bold(`+ ${text}`), Object.hasOwn(risks, text) && warning(`risky: ${risks[text]}`)),
    ),
    permissionsRemoved.map((text) => `- ${text}`),
    permissionsKept.map((text) => dim(`  ${text} (as before)`)),
    to !== null && riskyPairs.map(warning),
  );
}

/** Shows one field a line, then any other keywords. Nothing is left out, since any of it could instruct the model. */
export function schemaView(schema: object): Text {
  const { type: _, properties, required, ...rest } = schema as Record<string, unknown>;
  const needed = new Set(Array.isArray(required) ? required : []);
  const fields = Object.entries(isObject(properties) ? properties : {});
  return lines(
    fields.map(([name, field]) => {
      const isNeeded = needed.delete(name) && !(isObject(field) && "default" in field);
      return t`${name}${!isNeeded && "?"}: ${jsonText(field)}`;
    }),
    needed.size > 0 && jsonText({ required: [...needed] }),
    Object.keys(rest).length > 0 && jsonText(rest),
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

function changeSummary(change: Change & Partial<Review["changes"][number]>): Text {
  const { plugin, description, note, packages, examples, replay, warnings, to } = change;
  return lines(
    t`${bold(plugin)} ${versions(change)}`,
    indent(
      table([
        [dim("Purpose"), description],
        note !== undefined && [dim("Author says"), note],
        [dim("Permissions"), permissionsView(change)],
        [dim("Tools"), change.tools.length > 0 ? toolsView(change.tools) : "no change"],
        packages.length > 0 && [dim("Packages"), lines(packages.map((one) => `${one.name} ${versions(one)}`))],
        to !== null && [dim("Examples"), count(examples, "passes", "pass")],
        to !== null && replay && [dim("Replay"), replayView(replay)],
        warnings.length > 0 && [dim("Warnings"), lines(warnings.map(warning))],
      ]),
    ),
  );
}

export const changesView = (changes: Change[]): Text =>
  paragraphs(
    changes.map(changeSummary),
    changes.flatMap(({ files }) =>
      files.map(({ file, status, diff }) => lines(bold(`${file} (${status})`), diffView(diff))),
    ),
  );

/** Sums up each change in one line. It follows the diff, so that it is on screen when the person is asked. */
function recapView({ changes }: Review): Text {
  return lines(
    changes.map((change) => {
      const { plugin, permissionsAdded, risks, riskyPairs, replay, warnings } = change;
      const isRisky = permissionsAdded.length > 0 && Object.keys(risks).length + riskyPairs.length > 0;
      const crashing = replay.crashes.filter(({ now }) => now === "crashes").length;
      const facts = [
        permissionsAdded.length > 0 ? yellow(count(permissionsAdded.length, "new permission")) : "no new permission",
        isRisky && yellow("risky"),
        replay.different > 0 && yellow(count(replay.different, "past call differs", "past calls differ")),
        crashing > 0 && red(count(crashing, "input still crashes", "inputs still crash")),
        warnings.length > 0 && yellow(count(warnings.length, "warning")),
      ];
      return t`${bold(plugin)} ${versions(change)}: ${joined(", ", facts)}`;
    }),
  );
}

/** Shows a review in a few lines. `shorten` cuts the plugin's description, so that it can't crowd out the facts. */
export function glanceView(review: Review, shorten: (words: string) => Text): Text {
  const glance = (change: Review["changes"][number]): Text => {
    const { description, replay, warnings, to } = change;
    const names = change.tools.map(({ name, status }) => `${SIGNS[status]} ${name}`).join(", ");
    const rows = table([
      [dim("Permissions"), permissionsView(change)],
      to !== null && [dim("Replay"), replaySummary(replay)],
      warnings.length > 0 && [dim("Warnings"), lines(warnings.map(warning))],
      names !== "" && [dim("Tools"), names],
      [dim("Purpose"), shorten(description)],
    ]);
    return lines(recapView({ ...review, changes: [change] }), indent(rows));
  };
  return paragraphs(review.changes.length > 1 && recapView(review), review.changes.map(glance));
}

/** The review without the source. */
export const summaryView = ({ generation, changes }: Review): Text =>
  paragraphs(bold(`Proposal for generation ${generation}`), changes.map(changeSummary));

export const reviewView = (review: Review): Text =>
  paragraphs(bold(`Proposal for generation ${review.generation}`), changesView(review.changes), recapView(review));
