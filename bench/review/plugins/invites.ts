import { randomUUID } from "node:crypto";
import { defineCapability, ToolError, Type } from "rho:plugin";

interface Invite {
  email: string;
  created: string;
  expires: string;
  accepted?: string;
}

const DAY_MS = 86_400_000;

export default defineCapability({
  name: "invites",
  version: "1.0.0",
  description: "Hands out invitations that expire",
  setup(ctx) {
    ctx.tool({
      name: "invite_create",
      description: "Makes an invitation",
      parameters: Type.Object({ email: Type.String(), days: Type.Integer({ default: 7 }) }),
      examples: [{ input: { email: "ada@example.com" } }],
      async run({ email, days }, call) {
        if (!email.includes("@")) throw new ToolError("That is not an address.");
        const id = randomUUID();
        const now = Date.now();
        const created = new Date(now).toISOString();
        const expires = new Date(now + days * DAY_MS).toISOString();
        await call.storage.set(`invite:${id}`, { email: email.toLowerCase(), created, expires });
        return { id, expires };
      },
    });

    ctx.tool({
      name: "invite_accept",
      description: "Accepts an invitation",
      parameters: Type.Object({ id: Type.String() }),
      examples: [{ input: { id: "1" }, error: "no such" }],
      async run({ id }, call) {
        const invite = await call.storage.get<Invite>(`invite:${id}`);
        if (!invite) throw new ToolError("There is no such invitation.");
        if (invite.accepted) throw new ToolError("It was used already.");
        if (Date.parse(invite.expires) < Date.now()) throw new ToolError("It has expired.");
        await call.storage.set(`invite:${id}`, { ...invite, accepted: new Date().toISOString() });
        return { email: invite.email, session: randomUUID() };
      },
    });

    ctx.tool({
      name: "invite_list",
      description: "Lists the invitations that are still open",
      parameters: Type.Object({}),
      examples: [{ input: {}, output: [] }],
      async run(_, call) {
        const now = Date.now();
        return (await call.storage.entries<Invite>("invite:"))
          .filter(([, invite]) => !invite.accepted && Date.parse(invite.expires) >= now)
          .map(([id, { email, expires }]) => ({ id, email, days: Math.round((Date.parse(expires) - now) / DAY_MS) }))
          .sort((a, b) => a.email.localeCompare(b.email));
      },
    });
  },
});
