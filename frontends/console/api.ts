// The console's HTTP API, as types that the server and the page share. docs/reference/console.md describes it.

import type { ModelList, UsageReport } from "../../app/models/models.ts";
import type { Activity } from "../../app/project/activity.ts";
import type { AuditEvent, Verified } from "../../app/project/audit-log.ts";
import type { SessionInfo } from "../../app/project/sessions.ts";
import type { CompactionResult } from "../../app/service/agent.ts";
import type { Checkpoint, Undone, UndoPlan } from "../../app/service/checkpoints.ts";
import type { History, RollbackPlan, Status } from "../../app/service/generations.ts";
import type { LogLine, PluginDetails } from "../../app/service/plugins.ts";
import type {
  GenerationDiff,
  Policy,
  ProposeResult,
  RecordedInput,
  Rejected,
  Review,
} from "../../app/service/proposals.ts";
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
  /** The sources in the folder that are not proposed, since they were rejected, reverted or rolled back. */
  held: ProposeResult["held"];
  /** Changes whenever any process records a call of a plugin that waits, so that a review can be fetched again. */
  recordedCalls: string;
  /** Why no plugin is active, and what to do: for example, the project has a rho.lock but was just cloned or moved. */
  notice?: string;
}

/** A yes-or-no question that a call is waiting on. */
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
  /** The error of the last prompt, if it failed. */
  error?: Failure;
  questions: Question[];
  /** Messages that were sent during the current turn, and that the agent has not read yet. */
  queued: string[];
  /** Messages that the agent had not read when its turn ended. They stay until `POST /api/unread/clear`. */
  unread: { id: string; text: string }[];
  /** What this process has spent on models. */
  spent: { tokens: number; usd: number; limitTokens: number | null };
  /** The project's prompt templates, which are run as slash commands such as `/review src`. */
  commands: { name: string; description: string }[];
}

export interface AuditFilter {
  /** Event types, separated by commas. */
  type?: string;
  tool?: string;
  failed?: boolean;
  since?: number;
  last?: number;
}

/** `only` is one plugin's name. */
export interface RollbackTarget {
  generation?: number;
  storage?: boolean;
  only?: string;
}

/** `only` is one file or folder, by its path from the project's root. */
export interface UndoTarget {
  checkpoint?: number;
  only?: string;
  overwrite?: boolean;
}

type Nothing = Record<string, never>;
export type Done = { ok: true };

/** Each route, with its input (a query for GET, a JSON body for POST) and its response. */
export interface Routes {
  "GET /api/status": [Nothing, ProjectStatus];
  "POST /api/propose": [{ retry?: boolean; note?: string }, ProposeResult];
  "GET /api/review": [Nothing, Review];
  "GET /api/review/input": [{ id: number }, RecordedInput];
  "POST /api/approve": [{ digest: string; only?: string[]; troubles?: Review["troubles"] }, Status];
  "POST /api/reject": [{ digest: string; only?: string[]; reason?: string }, Rejected];

  "GET /api/generations": [Nothing, History];
  "GET /api/diff": [{ from: number; to: number }, GenerationDiff];
  "GET /api/rollback": [RollbackTarget, RollbackPlan];
  "POST /api/rollback": [RollbackTarget & { from: number }, Status];
  "POST /api/safe-mode": [{ on: boolean }, Status];

  "GET /api/checkpoints": [Nothing, { checkpoints: Checkpoint[] }];
  "GET /api/undo": [UndoTarget, UndoPlan];
  "POST /api/undo": [UndoTarget & { checkpoint: number; digest: string }, Undone];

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
  /** The whole state, which the other messages update. It is sent first, and again when the session changes. */
  hello: { status: ProjectStatus; chat: Chat; items: Item[] };
  /** Sent when any process changes the project. */
  status: ProjectStatus;
  chat: Chat;
  /** An event that this process emitted. The page passes each to `Transcript.apply`, to update the conversation. */
  event: UiEvent;
}

/** The server-sent events of `GET /api/audit/events`, which takes an `AuditFilter`. They come from every process. */
export interface AuditMessages {
  audit: AuditEvent;
}
