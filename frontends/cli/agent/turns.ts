import type { App } from "../../../app/app.ts";
import { toError } from "../../../base/errors.ts";
import type { Cli } from "../../shared/command-line/cli.ts";
import { Offers } from "../../shared/command-line/offer.ts";
import { Spending } from "../../shared/command-line/spending.ts";
import type { News } from "../../shared/news.ts";
import { dim } from "../../shared/text.ts";
import { steerByTyping } from "./input.ts";
import { showPrompt } from "./transcript.ts";

/** Runs prompts before a person, who can steer each one, and then hears what it cost. */
export class Turns {
  readonly #app: App;
  readonly #session: Cli;
  readonly #news: News;
  readonly #offers: Offers;
  readonly #spending = new Spending();
  #sessionId: string | undefined;

  constructor(app: App, cli: Cli, news: News) {
    this.#app = app;
    this.#session = cli;
    this.#news = news;
    this.#offers = new Offers(app, cli.terminal);
    this.#spending.follow(app.ctx);
    app.ctx.on("agent.session", ({ id }) => {
      this.#sessionId = id;
    });
  }

  /** Throws what the prompt failed with. */
  async run(prompt: string): Promise<void> {
    const { terminal, signal, flags } = this.#session;
    const audience = { terminal, news: this.#news, offers: this.#offers, showThinking: flags.showThinking };
    const steering = steerByTyping(this.#session, this.#app);
    const result = await showPrompt(this.#app, prompt, signal, audience).finally(() => steering?.[Symbol.dispose]());
    if (this.#sessionId)
      terminal.warn(dim(`${this.#spending} in this run. To carry on later: rho --resume ${this.#sessionId}`));
    else if (result.ok) terminal.warn(dim(`${this.#spending} in this run.`)); // Another agent keeps its own sessions.
    if (!result.ok) throw toError(result.error);
    await this.#offers.current(signal);
    await this.#news.tell();
  }
}
