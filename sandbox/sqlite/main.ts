// A database process's entry point. It runs a guest's SQL on files, for one worker, and does one thing at a time. The
// host process enforces the limits, and kills it with the worker.
import { Worker } from "node:worker_threads";
import { die, LIFELINE } from "../worker/lifeline.ts";
import { type Command, LINE_FD } from "./commands.ts";
import { describeError } from "./connection.ts";
import { Engine } from "./engine.ts";
import { DatabaseFiles } from "./files.ts";
import { RETURN } from "./messages.ts";
import { BlockingPipe, type Message, MessageKind } from "./pipe.ts";

const HOST_FD = 3;
const [scratch = "", lifeline] = process.argv.slice(2);
const [host, line] = [new BlockingPipe(HOST_FD), new BlockingPipe(LINE_FD.database)];
const IS_RETURN = new RegExp(`^\\[\\d+,"${RETURN}"`);

/** Where the next message comes from, and where its reply goes. */
let listeningTo = host;
const engine = new Engine(callGuest);
const files = new DatabaseFiles(engine, scratch);

/** These commands wait for the event loop, so they can't run inside a user's function. */
const SLOW_COMMANDS = new Set(["copy", "export", "backup"]);

function perform(command: Exclude<Command, { do: "open" }>): unknown {
  switch (command.do) {
    case "copy":
      return files.copy(command.file, command.to);
    case "export":
      return files.export(command.name, command.to, command.isLast);
    case "backup":
      return files.backup(command.connection, command.source, command.to);
    case "tidy":
      return files.tidy(command.file);
    case "listenToWorker":
      listeningTo = line;
      return undefined;
    case "list":
      return [...engine.connections.keys()];
    case "closeAll":
      return engine.closeAll();
  }
}

const toReply = (value: unknown): string => JSON.stringify({ value });
const toErrorReply = (error: unknown): string => JSON.stringify({ error: describeError(error) });

// Boundary: worker -> database process. Only the host's commands are read, so a guest can't choose what is opened.
function answer({ kind, text }: Message, isNested: boolean): string | Promise<string> {
  if (kind === MessageKind.data) return engine.handle(text);
  if (listeningTo === line) {
    listeningTo = host;
    return "";
  }
  try {
    const command: Command = JSON.parse(text);
    if (command.do === "open") return files.open(command);
    if (isNested && SLOW_COMMANDS.has(command.do))
      throw new Error(
        "A user-defined function can't start to write to a database, or copy one. Do that before the query.",
      );
    const result = perform(command);
    return result instanceof Promise ? result.then(toReply, toErrorReply) : toReply(result);
  } catch (error) {
    return toErrorReply(error);
  }
}

/** Serves the requests that the guest's function makes, until it returns. */
function callGuest(reply: string): string {
  listeningTo.send(MessageKind.data, reply);
  for (;;) {
    const sender = listeningTo;
    const message = sender.receive();
    if (message.kind === MessageKind.data && IS_RETURN.test(message.text)) return message.text;
    const nestedReply = answer(message, true) as string;
    (message.kind === MessageKind.data ? listeningTo : sender).send(MessageKind.data, nestedReply);
  }
}

async function main(): Promise<never> {
  // Piping either output would make Node take over descriptor 1, and reads of the line would stop blocking.
  if (lifeline) new Worker(LIFELINE, { eval: true, stdout: true, stderr: true });
  for (;;) {
    const sender = listeningTo;
    const message = sender.receive();
    const reply = answer(message, false);
    // During a request, a user's function may have moved the conversation to the other pipe.
    const receiver = message.kind === MessageKind.data ? listeningTo : sender;
    receiver.send(MessageKind.data, typeof reply === "string" ? reply : await reply);
  }
}

main().catch((error: unknown) => {
  console.error(error);
  die();
});
