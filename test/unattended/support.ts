import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { project } from "../support/rho.ts";

/** A project whose files are committed. git has no identity there. */
export function repository(files: Record<string, string>) {
  const at = project(files);
  const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
  const git = (...args: string[]) =>
    execFileSync("git", [...identity, ...args], { cwd: at.root, env: at.env, encoding: "utf8" }).trimEnd();
  git("init", "-q", "-b", "main");
  git("add", "-A");
  git("commit", "-qm", "Start");
  const read = (file: string) => readFileSync(join(at.root, file), "utf8");
  return { ...at, git, read };
}

export const jsonLines = (text: string) =>
  text
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));

export const on = (model) => ["--model", "mock", "--base-url", model.baseUrl];
export const write = (path: string, content: string) => ({ tool: "write", input: { path, content } });
export const bash = (command: string) => ({ tool: "bash", input: { command } });
export const promptOf = (request) => JSON.stringify(request.body.messages.filter(({ role }) => role !== "system"));
