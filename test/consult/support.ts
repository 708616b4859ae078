const entry = (id, price) =>
  `[[model]]\nid = "${id}"\nbase_url = "http://127.0.0.1:1/v1"\npictures = true\ninput_price = ${price}\noutput_price = ${price * 10}\n`;

/** A home with these settings and two models: "lead" is free, and a request to "other" costs $0.002. */
export const settings = (given) => ({
  "settings.json": JSON.stringify(given),
  "models.toml": entry("lead", 0) + entry("other", 1),
});

/** Plays each model's turns, a text or a list of calls, in Chat Completions. */
export function played(turns) {
  let calls = 0;
  return ({ body }) => {
    const turn = turns[body.model].shift();
    const call = ({ tool, input }, index) => ({
      index,
      id: `call_${++calls}`,
      type: "function",
      function: { name: tool, arguments: JSON.stringify(input) },
    });
    const [delta, finish_reason] = Array.isArray(turn)
      ? [{ tool_calls: turn.map(call) }, "tool_calls"]
      : [{ content: turn }, "stop"];
    const usage = { prompt_tokens: 1000, completion_tokens: 100 };
    return { events: [{ id: "1", choices: [{ index: 0, delta, finish_reason }], usage }] };
  };
}

export const offered = ({ tools = [] }) => tools.map((tool) => tool.function.name);
export const results = ({ messages }) => messages.filter(({ role }) => role === "tool").map(({ content }) => content);
