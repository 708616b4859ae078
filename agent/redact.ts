export { type RedactText as Redact, redactJson, redactMessage } from "../kernel/redact.ts";
