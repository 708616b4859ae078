import { expect, test } from "vitest";
import { JsonStream } from "../../frontends/shared/command-line/json-stream.ts";

test("a line names a sub-agent only if that sub-agent was started, however it is spelled", () => {
  const lines = [];
  const listeners = [];
  const emit = (event) => {
    for (const [type, listener] of listeners) if (type === "*" || type === event.type) listener(event);
  };
  const stream = new JsonStream({ print: ({ safe }) => lines.push(JSON.parse(safe)) });
  stream.follow({ on: (...entry) => listeners.push(entry) });

  emit({ type: "task.start", agent: "helper" });
  emit({ type: "consult.start", agent: "adviser", usage: {} });
  for (const [kind, name] of [
    ["agent", "helper"],
    ["agent", "rho"],
    ["plugin", "helper"],
    ["agent", "task-runner"],
  ])
    emit({ type: "tool.start", call: 1, tool: "read", input: {}, caller: name, origin: { kind, name } });
  for (const agent of [undefined, "helper", "adviser"]) emit({ type: "agent.delta", text: "hi", agent });

  expect(lines.slice(1).map(({ type, agent }) => [type, agent])).toEqual([
    ["tool_start", "helper"],
    ["tool_start", undefined],
    ["tool_start", undefined],
    ["tool_start", undefined],
    ["text_delta", undefined],
    ["task_delta", "helper"],
    ["consult_delta", "adviser"],
  ]);
});
