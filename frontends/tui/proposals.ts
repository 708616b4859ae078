import type { App } from "../../app/app.ts";
import type { Review, Status } from "../../app/service/upkeep.ts";
import { errorCode } from "../../base/errors.ts";
import { bold, cyan, dim, type Text, t, yellow } from "../shared/text.ts";
import { glanceView, reviewView } from "../shared/views/review.ts";
import { ChoiceCard, LineCard } from "./cards.ts";
import { type Choice, Choices } from "./choices.ts";
import type { Display, Page } from "./display.ts";
import { parseKey } from "./kit.ts";
import { byWidth, cut, hints, rule, Scroller, wrap } from "./layout.ts";

const SHOWN_DIGEST_CHARS = 12;

/** The whole review, to scroll through. */
class ReviewPage implements Page {
  readonly choices: Choices;
  /** Once its proposal is decided or replaced, it can still be read, but not answered. */
  stands = true;
  readonly #digest: string;
  readonly #body: (width: number) => Text[];
  readonly #scroller = new Scroller();

  constructor(review: Review, choices: Choices) {
    this.choices = choices;
    this.#digest = review.digest;
    this.#body = byWidth((width) => wrap(reviewView(review), width));
  }

  press(data: string): void {
    if (!this.#scroller.press(parseKey(data)) && this.stands) this.choices.press(data);
  }

  rows(width: number, height: number): Text[] {
    const gone = "This proposal has been decided or replaced. Esc goes back.";
    const keys = ["↑ ↓ Space scroll", this.choices.isArmed && "Enter takes the choice", "Esc goes back"];
    const end = this.stands ? [...this.choices.rows(width, true), ...hints(keys, width)] : wrap(yellow(gone), width, 0);
    return [
      rule(t`${bold("Review")} ${dim(this.#digest.slice(0, SHOWN_DIGEST_CHARS))}`, width, cyan),
      ...this.#scroller.window(this.#body(width), height - end.length - 2),
      rule("", width, cyan),
      ...end,
    ];
  }
}

/** Keeps a card up for the proposal that waits. Each answer names the digest of the review that was drawn with it. */
export class Proposals {
  readonly #app: App;
  readonly #display: Display;
  readonly #fail: (error: unknown) => void;
  #digest: string | undefined;
  /** What takes away each thing that is up for that digest. */
  #undo: (() => void)[] = [];
  /** A reason that was typed and not sent, as when its proposal was replaced meanwhile. */
  #unsent: { plugins: string; card: LineCard } | undefined;

  constructor(app: App, display: Display, fail: (error: unknown) => void) {
    this.#app = app;
    this.#display = display;
    this.#fail = fail;
  }

  follow({ proposal }: Status): void {
    if (proposal?.digest === this.#digest) return;
    this.#turnTo(proposal?.digest);
    if (proposal)
      this.#offer(proposal.digest).catch((error) => errorCode(error) === "no_proposal" || this.#fail(error));
  }

  #turnTo(digest: string | undefined): void {
    this.#digest = digest;
    for (const undo of this.#undo.splice(0)) undo();
  }

  async #offer(digest: string): Promise<void> {
    const review = await this.#app.rho.review();
    if (review.digest !== digest || this.#digest !== digest) return; // The next status brings the newer one.
    const display = this.#display;
    const read = { key: "r", label: "Full review", take: () => this.#read(review) };
    const body = (width: number): Text[] =>
      wrap(
        glanceView(review, (words) => cut(words, width - 15)),
        width,
      );
    const choices = new Choices([read, ...this.#answers(review)], display.redraw);
    this.#undo.push(
      display.add(new ChoiceCard(`Proposal for generation ${review.generation}`, body, choices), "waiting"),
    );
  }

  /** Opens the whole review. Rejects if no proposal waits. */
  async review(): Promise<void> {
    this.follow(await this.#app.rho.status());
    this.#read(await this.#app.rho.review());
  }

  #read(review: Review): void {
    const display = this.#display;
    const later = { key: "l", label: "Later", take: () => display.close() };
    const page = new ReviewPage(review, new Choices([later, ...this.#answers(review)], display.redraw));
    this.#undo.push(() => {
      page.stands = false;
    });
    display.open(page);
  }

  #answers({ digest, changes }: Review): Choice[] {
    const { rho, upkeep } = this.#app;
    const display = this.#display;
    const decide = (deciding: Promise<Status>): void => {
      this.#turnTo(digest); // Its card goes at once, so that it can't be answered twice.
      deciding
        .catch(async (error) => {
          this.#fail(error);
          this.#turnTo(undefined);
          this.follow(await rho.status());
        })
        .catch(this.#fail);
    };
    const approve = (): void => {
      display.close();
      decide(upkeep.approveIn("the terminal", { digest }));
    };
    const reject = (): void => {
      display.close();
      const plugins = changes.map(({ plugin }) => plugin).join();
      const why = new LineCard("Why do you reject it? Its author reads this.", false, (reason) => {
        remove();
        this.#unsent = undefined;
        if (reason !== undefined) decide(rho.reject({ digest, reason: reason.trim() || undefined }));
      });
      if (this.#unsent?.plugins === plugins) why.press(this.#unsent.card.text);
      this.#unsent = { plugins, card: why };
      const remove = display.add(why, "focused");
      this.#undo.push(remove);
    };
    return [
      { key: "y", label: "Approve", take: approve },
      { key: "n", label: "Reject", take: reject },
    ];
  }
}
