import type { Failure } from "../../../base/errors.ts";
import { block, indent, lines, red, type Text, t } from "../text.ts";

export function failureView({ code, message }: Failure, colour: typeof red = red): Text {
  const [first = "", ...rest] = message.split("\n");
  return lines(t`${colour(`${code}:`)} ${first}`, rest.length > 0 && indent(block(rest.join("\n"))));
}
