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
  type Part,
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

export { versions };

const warning = (text: string): Text => yellow(`! ${text}`);

function permissions({ permissionsAdded, permissionsRemoved, permissionsKept, risks, riskyPairs, to }: Change): Text {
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

/** All of a schema is shown, as a model reads all of it: one field a line, and then whatever else it holds. */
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

const tools = (changes: Change["tools"]): Text =>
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

function summary(change: Change & Partial<Review["changes"][number]>): Text {
  const { plugin, description, note, packages, examples, replay, warnings, to } = change;
  const row = (label: string, body: Part): Part[] => [dim(label), body];
  return lines(
    t`${bold(plugin)} ${versions(change)}`,
    indent(
      table([
        row("Purpose", description),
        note !== undefined && row("Author says", note),
        row("Permissions", permissions(change)),
        row("Tools", change.tools.length > 0 ? tools(change.tools) : "no change"),
        packages.length > 0 && row("Packages", lines(packages.map((one) => `${one.name} ${versions(one)}`))),
        to !== null && row("Examples", count(examples, "passes", "pass")),
        to !== null && replay && row("Replay", replayView(replay)),
        warnings.length > 0 && row("Warnings", lines(warnings.map(warning))),
      ]),
    ),
  );
}

/** What each change does comes first, and then the source. */
export const changesView = (changes: Change[]): Text =>
  paragraphs(
    changes.map(summary),
    changes.flatMap(({ files }) =>
      files.map(({ file, status, diff }) => lines(bold(`${file} (${status})`), diffView(diff))),
    ),
  );

/** The diff can be long, so what matters most is said again at the end, where the question is. */
function recap({ changes }: Review): Text {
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

/** What a decision turns on, in few lines. `shorten` is for the author's own words, which must not push the rest away. */
export function glanceView(review: Review, shorten: (words: string) => Text): Text {
  const glance = (change: Review["changes"][number]): Text => {
    const { description, replay, warnings, to } = change;
    const names = change.tools.map(({ name, status }) => `${SIGNS[status]} ${name}`).join(", ");
    const rows = table([
      [dim("Permissions"), permissions(change)],
      to !== null && [dim("Replay"), replaySummary(replay)],
      warnings.length > 0 && [dim("Warnings"), lines(warnings.map(warning))],
      names !== "" && [dim("Tools"), names],
      [dim("Purpose"), shorten(description)],
    ]);
    return lines(recap({ ...review, changes: [change] }), indent(rows));
  };
  return paragraphs(review.changes.length > 1 && recap(review), review.changes.map(glance));
}

/** The review without the source. */
export const summaryView = ({ generation, changes }: Review): Text =>
  paragraphs(bold(`Proposal for generation ${generation}`), changes.map(summary));

export const reviewView = (review: Review): Text =>
  paragraphs(bold(`Proposal for generation ${review.generation}`), changesView(review.changes), recap(review));
