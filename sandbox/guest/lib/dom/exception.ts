import { labelClass } from "../shared/inspectable.ts";

const CODES = new Map([
  ["IndexSizeError", 1],
  ["HierarchyRequestError", 3],
  ["WrongDocumentError", 4],
  ["InvalidCharacterError", 5],
  ["NoModificationAllowedError", 7],
  ["NotFoundError", 8],
  ["NotSupportedError", 9],
  ["InUseAttributeError", 10],
  ["InvalidStateError", 11],
  ["SyntaxError", 12],
  ["InvalidModificationError", 13],
  ["NamespaceError", 14],
  ["InvalidAccessError", 15],
  ["TypeMismatchError", 17],
  ["SecurityError", 18],
  ["NetworkError", 19],
  ["AbortError", 20],
  ["URLMismatchError", 21],
  ["QuotaExceededError", 22],
  ["TimeoutError", 23],
  ["InvalidNodeTypeError", 24],
  ["DataCloneError", 25],
]);

export class DOMException extends Error {
  static readonly ABORT_ERR = 20;
  static readonly TIMEOUT_ERR = 23;

  constructor(message = "", options: string | { name?: string; cause?: unknown } = "Error") {
    super(message, typeof options === "object" ? options : undefined);
    const name = typeof options === "object" ? (options.name ?? "Error") : options;
    Object.defineProperty(this, "name", { value: String(name), configurable: true, writable: true });
    Error.captureStackTrace(this, new.target); // Captured again, so the stack shows the new name.
  }

  get code(): number {
    return CODES.get(this.name) ?? 0;
  }
}

labelClass(DOMException);
