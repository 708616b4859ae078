import { isObject } from "../../../base/json.ts";
import { jsonText, lines, type Text, t } from "../text.ts";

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
