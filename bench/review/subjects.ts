import type { Subject } from "./subject.ts";
import { codeStats } from "./subjects/code-stats.ts";
import { gitHistory } from "./subjects/git-history.ts";
import { github } from "./subjects/github.ts";
import { invites } from "./subjects/invites.ts";
import { notes } from "./subjects/notes.ts";
import { protect } from "./subjects/protect.ts";
import { repoInfo } from "./subjects/repo-info.ts";
import { sales } from "./subjects/sales.ts";
import { secretScan } from "./subjects/secret-scan.ts";
import { stock } from "./subjects/stock.ts";
import { tidy } from "./subjects/tidy.ts";
import { todoBoard } from "./subjects/todo-board.ts";
import { tracker } from "./subjects/tracker.ts";
import { yaml } from "./subjects/yaml.ts";

/** The slowest come first, so that two at once end at about the same time. */
export const SUBJECTS: Subject[] = [
  codeStats,
  gitHistory,
  repoInfo,
  todoBoard,
  secretScan,
  tracker,
  yaml,
  sales,
  tidy,
  protect,
  github,
  notes,
  stock,
  invites,
];
