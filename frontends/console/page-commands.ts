/** The slash commands that the chat page runs itself. A project's prompts can't take these names. */
export const PAGE_COMMANDS = [
  { name: "compact", description: "Sums the conversation up, to make room" },
  { name: "undo", description: "Puts the files back to before the latest turn, or checkpoint N" },
  { name: "checkpoints", description: "Lists the points that the files can go back to" },
] as const;
