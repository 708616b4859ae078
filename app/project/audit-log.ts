import { join } from "node:path";
import { AUDIT_FILE } from "../../capabilities/audit/files.ts";
import { type AuditEvent, type AuditQuery, readAudit } from "../../capabilities/audit/read.ts";
import { type Verified, verifyAudit } from "../../capabilities/audit/verify.ts";
import type { Project } from "./project.ts";

export type { AuditEvent, AuditQuery, Verified };

export interface AuditLog {
  read(query: AuditQuery): AsyncGenerator<AuditEvent>;
  verify(): Promise<Verified>;
}

/** Opens only the audit log, and writes nothing, so it works even if the project's database is damaged. */
export function openAuditLog({ state }: Project): AuditLog {
  const file = join(state, AUDIT_FILE);
  return { read: (query) => readAudit(file, query), verify: () => verifyAudit(file) };
}
