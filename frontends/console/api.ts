// The console's HTTP API, as types that the server and the page share. docs/reference/console.md describes it.

import type { ModelList, UsageReport } from "../../app/models/models.ts";
import type { Activity } from "../../app/project/activity.ts";
import type { AuditEvent, Verified } from "../../app/project/audit-log.ts";
import type { SessionInfo } from "../../app/project/sessions.ts";
import type { CompactionResult } from "../../app/service/agent.ts";
import type { Checkpoint, Undone, UndoPlan } from "../../app/service/checkpoints.ts";
import type { History, RollbackPlan, Status } from "../../app/service/generations.ts";
import type { LogLine, PluginDetails } from "../../app/service/plugins.ts";
import type { Change, Policy, ProposeResult, Review } from "../../app/service/proposals.ts";
import type { Screen, Shown } from "../../app/service/screens.ts";
import type { ToolService } from "../../app/service/tools.ts";
import type { Failure, Result } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import type { Item, UiEvent } from "../shared/transcript.ts";

export interface ProjectStatus extends Status {
  project: { name: string; root: string };
  policy: Policy;
  screens: Screen[];
  /** What was wrong in the plugins folder when this process last read it. */
  problems: ProposeResult["problems"];
  /** Why the project starts empty, if its state may be elsewhere. */
  notice?: string;
}

/** A yes or no that a call waits for. */
export interface Question {
  id: string;
  text: string;
}

export interface Chat {
  /** Null until a new session has its first prompt. */
  session: string | null;
  model: string | null;
  /** Why there is no model, and how to add one. */
  modelProblem?: string;
  running: boolean;
  /** What the last prompt failed with. */
  error?: Failure;
  questions: Question[];
  /** Steering and follow-ups that the running prompt has yet to read. */
  queued: string[];
  /** What an earlier prompt ended without reading. It stays until a client clears it. */
  unread: { id: string; text: string }[];
  /** By this process. */
  spent: { tokens: number; usd: number; limitTokens: number | null };
  /** The project's own prompts, which a text such as `/review src` stands for. */
  commands: { name: string; description: string }[];
}

export interface AuditFilter {
  /** Several are joined by commas. */
  type?: string;
  tool?: string;
  failed?: boolean;
  since?: number;
  last?: number;
}

/** `only` is one plugin's name. */
export interface RollbackAim {
  generation?: number;
  storage?: boolean;
  only?: string;
}

/** `only` is one file or folder, by its path from the project's root. */
export interface UndoAim {
  checkpoint?: number;
  only?: string;
  overwrite?: boolean;
}

type Nothing = Record<string, never>;
export type Done = { ok: true };

/** Each route, with what it takes (a query for GET, a JSON body for POST) and what it gives. */
export interface Routes {
  "GET /api/status": [Nothing, ProjectStatus];
  "POST /api/propose": [{ retry?: boolean; note?: string }, ProposeResult];
  "GET /api/review": [Nothing, Review];
  "POST /api/approve": [{ digest: string; only?: string[] }, Status];
  "POST /api/reject": [{ digest: string; reason?: string }, Status];

  "GET /api/generations": [Nothing, History];
  "GET /api/diff": [{ from: number; to: number }, { from: number; to: number; changes: Change[] }];
  "GET /api/rollback": [RollbackAim, RollbackPlan];
  "POST /api/rollback": [RollbackAim & { from: number }, Status];
  "POST /api/safe-mode": [{ on: boolean }, Status];

  "GET /api/checkpoints": [Nothing, { checkpoints: Checkpoint[] }];
  "GET /api/undo": [UndoAim, UndoPlan];
  "POST /api/undo": [UndoAim & { checkpoint: number; digest: string }, Undone];

  "GET /api/plugin": [{ name: string }, PluginDetails];
  "GET /api/activity": [{ plugin: string; hours?: number }, Activity];
  "GET /api/logs": [{ plugin: string }, { lines: LogLine[] }];
  "POST /api/enable": [{ plugin: string; on: boolean }, Status];
  "GET /api/tools": [Nothing, ReturnType<ToolService["list"]>];
  "POST /api/call": [{ tool: string; input?: Json; from?: string }, Shown];

  "GET /api/audit": [AuditFilter, { events: AuditEvent[] }];
  "GET /api/audit/verify": [Nothing, Verified];
  "GET /api/usage": [{ days?: number }, UsageReport];

  "GET /api/chat": [Nothing, Chat & { items: Item[] }];
  "POST /api/prompt": [{ text: string; wait?: boolean }, Result];
  "POST /api/steer": [{ text: string; followUp?: boolean }, { taken: boolean; text: string }];
  "POST /api/unread/clear": [{ ids: string[] }, Done];
  "POST /api/stop": [Nothing, Done];
  "POST /api/answer": [{ id: string; yes: boolean }, Done];
  "POST /api/compact": [Nothing, CompactionResult];
  "GET /api/models": [Nothing, ModelList];
  "POST /api/model": [{ model: string }, { model: string }];
  "GET /api/sessions": [{ search?: string }, { sessions: SessionInfo[] }];
  "POST /api/session": [{ id?: string }, Done];
}

/** The server-sent events of `GET /api/events`, by name. */
export interface Messages {
  /** All that the others go on from. It comes first, and again when the session changes. */
  hello: { status: ProjectStatus; chat: Chat; items: Item[] };
  /** Whichever process changed it. */
  status: ProjectStatus;
  chat: Chat;
  /** One of this process's. `Transcript` folds them into `items`. */
  event: UiEvent;
}

/** The server-sent events of `GET /api/audit/events`, which takes an `AuditFilter`. They are of every process. */
export interface AuditMessages {
  audit: AuditEvent;
}
