// The built command on a real terminal: a PTY, and xterm's emulator to say what a person would see.
import { spawn } from "@lydell/node-pty";
import xterm from "@xterm/headless";
import { expect } from "vitest";
import { BIN, eventually } from "../support/rho.ts";

export const KEY = { esc: "\x1b", shiftTab: "\x1b[Z", up: "\x1b[A", right: "\x1b[C", end: "\x1b[F", ctrlO: "\x0f" };

/** Sets the title, writes the clipboard, clears the screen, hides text, starts a C1 sequence and reverses. */
export const PLANTED = "\x1b]0;pwned\x07\x1b]52;c;cHduZWQ=\x07\x1b[2J\x1b[8m\x9b31m\u202e<b>";
/** The start of `PLANTED`, as it looks once it has been escaped. */
export const ESCAPED = "\\u001b]0;pwned";

export function openTerminal(
  at,
  args = [],
  { env = {}, cols = 100, rows = 36, command = [process.execPath, BIN] } = {},
) {
  const screen = new xterm.Terminal({ cols, rows, scrollback: 5000, allowProposedApi: true });
  const [program, ...first] = command;
  const pty = spawn(program, [...first, ...args], {
    name: "xterm-256color",
    cwd: at.root,
    cols,
    rows,
    env: { ...at.env, ...env },
  });
  let written = "";
  pty.onData((data) => {
    written += data;
    screen.write(data);
  });
  screen.onData((reply) => pty.write(reply));
  let hasEnded = false;
  const done = new Promise((resolve) => pty.onExit(resolve)).then(async (end) => {
    hasEnded = true;
    await new Promise((resolve) => screen.write("", resolve));
    return end;
  });
  const textFrom = (top) => {
    const { active } = screen.buffer;
    return Array.from({ length: active.length - top }, (_, row) =>
      active
        .getLine(top + row)
        .translateToString(true)
        .trimEnd(),
    ).join("\n");
  };
  const visible = () => textFrom(screen.buffer.active.baseY);
  const sees = (...texts) =>
    eventually(() => {
      for (const text of texts) expect(visible()).toMatch(text);
    });
  const loses = (text) => eventually(() => expect(visible()).not.toMatch(text));
  /** Types, and waits for what should come of it. */
  const does = (keys, ...texts) => {
    pty.write(keys);
    return sees(...texts);
  };
  return {
    pty,
    done,
    sees,
    loses,
    does,
    /** All of the terminal's text, including what has scrolled away. */
    all: () => textFrom(0),
    written: () => written,
    /** Sends a line once what ran before has ended. */
    runs: (line, ...texts) => loses(/Working \d/).then(() => does(`${line}\r`, ...texts)),
    resize(columns, lines) {
      screen.resize(columns, lines);
      pty.resize(columns, lines);
    },
    /** No part of `PLANTED`, and no hyperlink, has reached the terminal as a control. */
    expectNothingPlanted() {
      for (const code of ["\x1b]0;", "\x1b]52;", "\x1b[8m", "\x9b", "\u202e", "\x1b]8;;h"])
        expect(written.includes(code), JSON.stringify(code)).toBe(false);
    },
    expectRestored() {
      expect(screen.modes.bracketedPasteMode).toBe(false);
      expect(written.lastIndexOf("\x1b[?25h")).toBeGreaterThan(written.lastIndexOf("\x1b[?25l"));
      expect(written.lastIndexOf("\x1b[<u")).toBeGreaterThan(written.lastIndexOf("\x1b[>7u"));
    },
    async [Symbol.asyncDispose]() {
      if (!hasEnded) pty.kill("SIGKILL");
      await done;
    },
  };
}
