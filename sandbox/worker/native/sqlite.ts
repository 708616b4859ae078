// `node:sqlite` in the worker: databases in memory, and the line on which a guest talks to a database process.
import { randomUUID } from "node:crypto";
import { LINE_FD } from "../../sqlite/commands.ts";
import type { Engine } from "../../sqlite/engine.ts";
import { BlockingPipe, MessageKind } from "../../sqlite/pipe.ts";
import { die } from "../lifeline.ts";
import { requireStackRoom } from "../stack.ts";
import type { NativeContext } from "./module.ts";

/** A guest can't tell when a plugin has dropped a database without closing it, so its isolate is retired instead. */
const KEPT_DATABASES = 8;

const line = new BlockingPipe(LINE_FD.worker);
/** Still true after an exchange that the guest's stack was too full to finish. The line is then of no more use. */
let isLineBusy = false;

function exchange(kind: number, text: string): string {
  if (isLineBusy) die();
  isLineBusy = true;
  line.send(kind, text);
  const reply = line.receive().text;
  isLineBusy = false;
  return reply;
}

type SqliteFunctions = {
  constants(): object;
  /** Connections that give the same `sharedName` have the same database. */
  open(connection: number, options: string, sharedName?: string): string;
  request(request: string): string;
  /** These two need the host to have given the line to a database process. Otherwise they wait until time is up. */
  requestOnLine(request: string): string;
  releaseLine(): void;
};

export function createSqlite(context: NativeContext): SqliteFunctions {
  let engine: Engine | undefined;
  const isolateName = randomUUID();
  const getEngine = (): Engine => {
    if (engine) return engine;
    requireStackRoom();
    const { Engine } = require("../../sqlite/engine.ts") as typeof import("../../sqlite/engine.ts");
    engine = new Engine((reply) => String(context.callGuest("sqlite", reply)));
    return engine;
  };
  context.onDispose(() => engine?.closeAll());
  context.retireWhen(() => (isLineBusy ? die() : (engine?.connections.size ?? 0) > KEPT_DATABASES));
  return {
    constants: () => ({ ...process.getBuiltinModule("node:sqlite").constants }),
    // Boundary: guest -> worker. The guest never chooses the location, and temporary data stays in memory too.
    open(connection, options, sharedName) {
      const name = `${isolateName}-${Buffer.from(String(sharedName)).toString("hex")}`;
      const location = sharedName === undefined ? ":memory:" : `file:${name}?mode=memory&cache=shared`;
      return getEngine().open(connection, () => ({ location, setUp: "pragma temp_store = memory" }), String(options));
    },
    request: (request) => getEngine().handle(String(request)),
    requestOnLine: (request) => exchange(MessageKind.data, String(request)),
    releaseLine: () => void exchange(MessageKind.command, ""),
  };
}
