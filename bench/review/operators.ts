// Mechanical changes to one node of a syntax tree. Each gives the node's new text, or nothing if it doesn't apply.
import * as ts from "typescript/ast";

export type Operator = (node: ts.Node) => string | undefined | false;

const FLIPPED = { "===": "!==", "!==": "===", "<": ">=", ">": "<=", "<=": ">", ">=": "<" };
const NEXT_TO = { "<": "<=", ">": ">=", "<=": "<", ">=": ">" };
const OTHER = { "&&": "||", "||": "&&", "+": "-", "-": "+", "*": "/", "/": "*", "+=": "=" };
const MIRRORED = { "===": "===", "!==": "!==", "<": ">", ">": "<", "<=": ">=", ">=": "<=" };
/** Removing one of these from a chain often leaves the types as they were. */
const OPTIONAL_METHODS = ["filter", "sort", "slice", "trim", "trimEnd", "toLowerCase", "reverse", "replace"];

function rebuildBinary(
  table: Record<string, string>,
  build: (left: string, operator: string, right: string) => string = (...parts) => parts.join(" "),
): Operator {
  return (node) => {
    if (!ts.isBinaryExpression(node)) return undefined;
    const operator = table[node.operatorToken.getText()];
    return operator && build(node.left.getText(), operator, node.right.getText());
  };
}

const isCondition = (node: ts.Node): boolean =>
  (ts.isIfStatement(node.parent) && node.parent.expression === node) ||
  (ts.isConditionalExpression(node.parent) && node.parent.condition === node);

const listTexts = (nodes: readonly ts.Node[]): string[] => [...nodes].map((node) => node.getText());

const hasPlainFields = (node: ts.Node): node is ts.ObjectLiteralExpression =>
  ts.isObjectLiteralExpression(node) && node.properties.length > 1 && !node.properties.some(ts.isSpreadAssignment);

/** Meant to break something. */
export const MUTATIONS: Record<string, Operator> = {
  "negate-condition": (node) => isCondition(node) && `!(${node.getText()})`,
  "flip-comparison": rebuildBinary(FLIPPED),
  "move-boundary": rebuildBinary(NEXT_TO),
  "change-operator": rebuildBinary(OTHER),
  "off-by-one": (node) => ts.isNumericLiteral(node) && `${Number(node.text) + 1}`,
  "change-string": (node) => ts.isStringLiteral(node) && JSON.stringify(`${node.text}x`),
  "flip-boolean": (node) => ts.isBooleanLiteral(node) && `${node.getText() === "false"}`,
  "drop-statement": (node) =>
    (ts.isExpressionStatement(node) || (ts.isIfStatement(node) && !node.elseStatement)) && "{}",
  "drop-field": (node) => hasPlainFields(node) && `{ ${listTexts(node.properties).slice(0, -1).join(", ")} }`,
  "drop-method": (node) =>
    ts.isCallExpression(node) &&
    ts.isPropertyAccessExpression(node.expression) &&
    OPTIONAL_METHODS.includes(node.expression.name.getText()) &&
    node.expression.expression.getText(),
  "swap-arguments": (node) =>
    ts.isCallExpression(node) &&
    node.arguments.length === 2 &&
    !node.arguments.some((one) => ts.isArrowFunction(one) || ts.isObjectLiteralExpression(one)) &&
    `${node.expression.getText()}(${listTexts(node.arguments).reverse().join(", ")})`,
  "swap-operands": rebuildBinary({ "-": "-", "/": "/" }, (a, operator, b) => `(${b}) ${operator} (${a})`),
};

const prependStatement =
  (statement: string): Operator =>
  (node) =>
    ts.isBlock(node) && `{ ${statement}${node.getText().slice(1)}`;

/** Meant to change nothing. */
export const REWRITES: Record<string, Operator> = {
  "invert-if": (node) =>
    ts.isIfStatement(node) &&
    `if (!(${node.expression.getText()})) { ${node.elseStatement?.getText() ?? ""} } else { ${node.thenStatement.getText()} }`,
  "invert-ternary": (node) =>
    ts.isConditionalExpression(node) &&
    `!(${node.condition.getText()}) ? (${node.whenFalse.getText()}) : (${node.whenTrue.getText()})`,
  "mirror-comparison": rebuildBinary(MIRRORED, (left, operator, right) => `(${right}) ${operator} (${left})`),
  "reorder-fields": (node) => hasPlainFields(node) && `{ ${listTexts(node.properties).reverse().join(", ")} }`,
  "name-result": (node) =>
    ts.isReturnStatement(node) &&
    node.expression &&
    `{ const value${node.pos} = ${node.expression.getText()}; return value${node.pos}; }`,
  "wait-a-tick": (node) =>
    ts.isAwaitExpression(node) && `await Promise.resolve(${node.expression.getText()}).then((value) => value)`,
  "read-clock": prependStatement("Date.now();"),
  "draw-random-number": prependStatement("Math.random();"),
};
