// The instructions that an MCP client passes to its model.
import { CALL_TOOL, FIND_TOOLS } from "../../app/service/served-tools.ts";

const HOW_TO_CALL = `${FIND_TOOLS} lists this project's tools, and ${CALL_TOOL} calls any of them, also one that is not in your own list.`;

/** Keep this under 2,000 characters, where some clients cut it. Clients show the first line as a summary. */
const WITH_AUTHORING = `Write your own tools for this project, and call those that are there. They run in a sandbox, and stay for later sessions and for other agents.

${HOW_TO_CALL} Look there before you write one.

A new tool is worth writing when:
- the user asks for one;
- a job will come again, or you have written the same throwaway script twice;
- it needs an API token, which the tool can use and you never see;
- it should keep data between sessions, or boil large input down to a short result.
It is not worth it for a job that is done once, or that one of your own tools does in a step.

To write one:
1. Read plugin_guide, once.
2. Write it with plugin_write, and try it with plugin_try. Ask for the fewest permissions that will do: a person reads them.
3. Call plugin_propose. Fix each problem, and each difference in replay that you didn't intend.
4. Only a person can approve. They are asked here if your client can ask; if not, tell them to run \`rho approve\`, and call plugin_wait. Never run that command yourself.
5. Call the tool. A crash gives you the source line, and three take the version back: plugin_status says what happened.`;

export const serverInstructions = (frozen: boolean): string =>
  frozen ? `This project's approved tools, each of which runs in a sandbox.\n\n${HOW_TO_CALL}` : WITH_AUTHORING;
