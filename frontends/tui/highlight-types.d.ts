// tsconfig.json maps highlight.js to these types, because its own would give every file the browser's globals.
declare const coreOrGrammar: {
  registerLanguage(name: string, grammar: unknown): void;
  registerAliases(aliases: string[], of: { languageName: string }): void;
  getLanguage(name: string): object | undefined;
  highlight(code: string, options: { language: string; ignoreIllegals: boolean }): { value: string };
};
export default coreOrGrammar;
