import type { RunResult } from "../../../app/service/unattended.ts";
import { clip, count } from "../../../base/text.ts";
import type { Event } from "../../../kernel/events.ts";
import { block, bold, cyan, dim, green, indent, lines, red, type Text, t, yellow } from "../../shared/text.ts";
import { failureView } from "../../shared/views/failure.ts";

const OUTPUT_LINES_SHOWN = 10;

const toSnakeCase = (name: string): string =>
  name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`).replace(".", "_");

/** Turns a progress event of `rho loop` or `rho autoresearch` into a stream-json line, with snake_case names. */
export function toStreamLine(event: Event): object | undefined {
  if (!/^(loop\.|autoresearch\.|unattended\.note)/.test(event.type)) return undefined;
  const { seq: _seq, time: _time, type, entry, ...fields } = { entry: {}, ...event };
  return {
    type: toSnakeCase(type),
    ...entry,
    ...Object.fromEntries(Object.entries(fields).map(([name, value]) => [toSnakeCase(name), value])),
  };
}

const heading = (title: string, detail?: string): Text => lines("", t`${bold(`── ${title}`)} ${dim(detail)}`);

function resultView({ entry, against, runs, undone }: Event<"autoresearch.result">): Text {
  const { status, metric_value: value, commit, description } = entry;
  const colour =
    status === "improved" ? green : status.endsWith("failed") ? red : status === "baseline" ? cyan : yellow;
  const figures =
    value !== null && t` ${against !== undefined && `${against} → `}${bold(value)} ${dim(`(median of ${runs} runs)`)}`;
  return lines(
    t`${colour(status)}${figures}${commit && ` ${commit.slice(0, 7)}`}  ${description}`,
    undone && indent(dim(`Undone, and kept in ${undone}`)),
  );
}

export function progressView(event: Event): Text | undefined {
  switch (event.type) {
    case "loop.iteration":
      return heading(
        `Iteration ${event.iteration}`,
        `${event.done} of ${event.total} done${event.item ? `. Next: ${clip(event.item, 120)}` : ""}`,
      );
    case "loop.validation": {
      const end = event.output.split("\n").slice(-OUTPUT_LINES_SHOWN).join("\n");
      const outcome = event.ok
        ? green("passed")
        : red(event.code === null ? "didn't end" : `failed with ${event.code}`);
      return lines(
        t`${cyan("→ validation")} ${dim(clip(event.command, 160))} ${outcome}`,
        !event.ok && end !== "" && indent(dim(block(end))),
      );
    }
    case "loop.result":
      return event.progress ? undefined : dim("That iteration made no progress.");
    case "autoresearch.start":
      return heading("Baseline", `${event.metric}, where ${event.direction} is better`);
    case "autoresearch.iteration":
      return heading(`Experiment ${event.iteration}`);
    case "autoresearch.checks":
      return indent(t`${dim("checks")} ${event.ok ? green("passed") : red("failed")}`);
    case "autoresearch.sample":
      return indent(dim(`${event.side === "after" ? "new" : "old"} code: ${event.value}, in ${event.wallClockMs} ms`));
    case "autoresearch.result":
      return resultView(event);
    case "autoresearch.plot":
      return lines("", indent(block(event.plot)));
    default:
      return undefined;
  }
}

export function endingView({ ok, reason, message, iterations, error }: RunResult, spending: string): Text {
  return lines(
    "",
    failureView({ code: error?.code ?? reason, message }, ok ? green : red),
    iterations > 0 && dim(`${count(iterations, "iteration")}, ${spending}.`),
  );
}
