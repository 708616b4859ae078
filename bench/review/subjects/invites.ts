import type { Result } from "../../../base/errors.ts";
import { isObject } from "../../../base/json.ts";
import { call, readPlugin, type Subject } from "../subject.ts";

const ID = "const id = randomUUID();";
const NOW = "const now = Date.now();\n        const created";

const acceptResultOf = (index: number) =>
  call("invite_accept", (earlier: Result[]) => {
    const result = earlier[index];
    return { id: result?.ok && isObject(result.output) ? result.output.id : "none" };
  });

export const invites: Subject = {
  name: "invites",
  effect: "clock and randomness",
  sources: readPlugin("invites"),
  createWorkload: (random) => ({
    setUp: [],
    use: [
      call("invite_create", { email: "Ada@example.com" }),
      call("invite_create", { email: "bo@example.com", days: random.integer(1, 30) }),
      call("invite_create", { email: "late@example.com", days: -1 }),
      call("invite_create", { email: "nobody" }),
      call("invite_list"),
      acceptResultOf(0),
      acceptResultOf(0),
      acceptResultOf(2),
      acceptResultOf(3),
      call("invite_list"),
    ],
    afterwards: [],
  }),
  rewrites: {
    "extra-clock-read": [[ID, `console.log("Inviting at", Date.now(), performance.now());\n${ID}`]],
    "new-date": [[NOW, "const now = new Date().getTime();\nconst created"]],
    "web-crypto": [[ID, "const id = crypto.randomUUID();"]],
    "id-after-clock": [
      [ID, ""],
      ["const expires =", `${ID}\nconst expires =`],
    ],
    "trace-id-first": [[ID, `console.log("Trace", randomUUID());\n${ID}`]],
    "sampled-log": [[ID, `if (Math.random() < 0.1) console.log("Inviting");\n${ID}`]],
  },
  breaks: {
    "hours-for-days": [["days * DAY_MS", "days * 3_600_000"]],
    "short-id": [[ID, "const id = randomUUID().slice(0, 8);"]],
    "session-is-the-id": [["session: randomUUID()", "session: id"]],
    "stores-other-id": [
      ["await call.storage.set(`invite:${id}`, { email", "await call.storage.set(`invite:${randomUUID()}`, { email"],
    ],
    "never-expires": [["< Date.now()", "< 0"]],
  },
};
