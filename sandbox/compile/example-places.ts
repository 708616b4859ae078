// Finds the line on which each example is written. A running plugin can't tell, since an object has no stack trace.
import type { Node, SourceFile } from "typescript/ast";
import * as is from "typescript/ast/is";
import type { Place } from "../place.ts";

/** The examples of one `ctx.tool(...)` or `ctx.gate(...)`, or of an object that is later passed to `ctx.tool`. */
export interface ExampleList extends Place {
  /** `line` to `lastLine` hold the call or the object. */
  lastLine: number;
  /** The tool's name, if it is written out. */
  tool?: string;
  /** Where the list is given. */
  list: Place;
  /** Empty unless every example could be found. Those that `map` or a loop makes have no line of their own. */
  examples: Place[];
}

export interface ParsedFile {
  file: string;
  source: SourceFile;
  nodes: Node[];
}

/** A constant may name another. This bounds how far that is followed, which also ends a circle. */
const MAX_STEPS = 8;

function findProperty(object: Node, wanted: string): Node | undefined {
  if (!is.isObjectLiteralExpression(object)) return undefined;
  for (const property of object.properties) {
    if (is.isShorthandPropertyAssignment(property) && property.name.getText() === wanted) return property.name;
    if (is.isPropertyAssignment(property) && "text" in property.name && property.name.text === wanted)
      return property.initializer;
  }
  return undefined;
}

export function findExampleLists(parsed: ParsedFile[]): ExampleList[] {
  const files = new Map(parsed.map(({ source, file }) => [source, file]));
  const locate = (node: Node, position?: number): Place => {
    const source = node.getSourceFile();
    const { line } = source.getLineAndCharacterOfPosition(position ?? node.getStart(source));
    return { file: files.get(source) ?? "", line: line + 1 };
  };
  const nodes = parsed.flatMap((one) => one.nodes);
  const variables = Map.groupBy(nodes.filter(is.isVariableDeclaration), ({ name }) =>
    is.isIdentifier(name) ? name.text : "",
  );

  /** Looks through type assertions, and through a name that is declared once in its file, or else once in the plugin. */
  function resolve(node: Node, steps = 0): Node {
    if (steps > MAX_STEPS) return node;
    if (is.isAsExpression(node) || is.isSatisfiesExpression(node) || is.isParenthesizedExpression(node))
      return resolve(node.expression, steps + 1);
    const all = is.isIdentifier(node) ? (variables.get(node.text) ?? []) : [];
    const near = all.filter((variable) => variable.getSourceFile() === node.getSourceFile());
    const [only, another] = near.length > 0 ? near : all;
    return only?.initializer && !another ? resolve(only.initializer, steps + 1) : node;
  }

  /** `spread` holds the lists that are being read, so that one which spreads itself ends the search. */
  function listElements(node: Node, spread: Set<Node>): Node[] | undefined {
    const list = resolve(node);
    if (!is.isArrayLiteralExpression(list) || spread.has(list)) return undefined;
    spread.add(list);
    const parts = list.elements.map((one) => (is.isSpreadElement(one) ? listElements(one.expression, spread) : [one]));
    return parts.every((part) => part !== undefined) ? parts.flat() : undefined;
  }

  return nodes.flatMap((node): ExampleList[] => {
    const call = is.isCallExpression(node) && is.isPropertyAccessExpression(node.expression) ? node : undefined;
    const method = call && is.isPropertyAccessExpression(call.expression) ? call.expression.name.text : undefined;
    const object = method === "tool" && call?.arguments[0] ? resolve(call.arguments[0]) : node;
    const list = method === "gate" ? call?.arguments[2] : findProperty(object, "examples");
    if (!list) return [];
    const name = findProperty(object, "name");
    return [
      {
        ...locate(node),
        lastLine: locate(node, node.end).line,
        tool: name && is.isStringLiteral(name) ? name.text : undefined,
        list: locate(list),
        examples: listElements(list, new Set())?.map((example) => locate(resolve(example))) ?? [],
      },
    ];
  });
}

export interface ExampleOwner {
  /** Absent for a gate. */
  tool?: string;
  /** Where it was registered. */
  place: Place;
  /** How many examples it has. */
  count: number;
}

/** Falls back on the line of the list, and then on that of the registration. */
export function locateExample(lists: ExampleList[], { tool, place, count }: ExampleOwner, index: number): Place {
  const isAround = ({ file, line, lastLine }: ExampleList): boolean =>
    file === place.file && line <= place.line && place.line <= lastLine;
  const found = lists.find((list) => tool !== undefined && list.tool === tool) ?? lists.findLast(isAround);
  return (found?.examples.length === count ? found.examples[index] : found?.list) ?? place;
}
