// Applies an operator at a random place in a plugin's logic, which TypeScript's parser finds.
import * as ts from "typescript/ast";
import { API } from "typescript/sync";
import type { Operator } from "./operators.ts";
import type { Random } from "./random.ts";
import type { Sources } from "./subject.ts";

/** What a plugin declares, and its examples' data. The mock server's address must never change. */
const KEPT_FIELDS = ["name", "version", "description", "permissions", "examples", "screen"];
const KEPT_CONSTANTS = ["HOST", "PREFIX", "API", "PATHS", "EXAMPLE", "SAMPLE", "COMPOSE"];

interface Site {
  path: string;
  start: number;
  end: number;
  text: string;
}

const isRegistration = (node: ts.Node): node is ts.CallExpression =>
  ts.isCallExpression(node) && /^(defineCapability|ctx\.\w+)$/.test(node.expression.getText());

function isLeftAlone(node: ts.Node): boolean {
  if (ts.isImportDeclaration(node) || ts.isInterfaceDeclaration(node) || ts.isTypeNode(node)) return true;
  if (ts.isVariableDeclaration(node)) return KEPT_CONSTANTS.includes(node.name.getText());
  if (isRegistration(node.parent)) return node.parent.arguments[2] === node; // A gate's examples.
  if (!ts.isPropertyAssignment(node)) return false;
  const name = node.name.getText();
  return name === "description" || (KEPT_FIELDS.includes(name) && isRegistration(node.parent.parent));
}

/** These hold logic, but are not changed as a whole. */
const isFrame = (node: ts.Node): boolean =>
  isRegistration(node) ||
  (ts.isObjectLiteralExpression(node) && isRegistration(node.parent)) ||
  (ts.isExpressionStatement(node) && isRegistration(node.expression)) ||
  (ts.isMethodDeclaration(node.parent) && node.parent.name.getText() === "setup");

export class Mutator implements Disposable {
  readonly #typescript = new API({ cwd: import.meta.dirname });

  /** Maps each operator that applies to its places. */
  #findSites(sources: Sources, operators: Record<string, Operator>): Map<string, Site[]> {
    const sites = new Map<string, Site[]>();
    for (const [path, source] of Object.entries(sources)) {
      const visit = (node: ts.Node): void => {
        if (isLeftAlone(node)) return;
        for (const [name, operator] of isFrame(node) ? [] : Object.entries(operators)) {
          const text = operator(node);
          if (text)
            sites.set(name, [...(sites.get(name) ?? []), { path, start: node.getStart(), end: node.end, text }]);
        }
        node.forEachChild(visit);
      };
      const parsed = this.#typescript.createSourceFile(`/${path}`, source);
      parsed.sourceFile.forEachChild(visit);
      parsed.dispose();
    }
    return sites;
  }

  /** Picks the operator first, so that the rare ones are used as often as the rest. */
  change(
    sources: Sources,
    operators: Record<string, Operator>,
    random: Random,
  ): { operator: string; sources: Sources } {
    const [operator, sites] = random.pick([...this.#findSites(sources, operators)]);
    const { path, start, end, text } = random.pick(sites);
    const source = sources[path] ?? "";
    return { operator, sources: { ...sources, [path]: source.slice(0, start) + text + source.slice(end) } };
  }

  [Symbol.dispose](): void {
    this.#typescript.close();
  }
}
