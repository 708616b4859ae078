import { addAbortListener } from "node:events";
import type { Decision, Reviewer } from "../../app/chat/offers.ts";
import type { Review } from "../../app/service/proposals.ts";
import { bold, dim, type Text, t } from "../shared/text.ts";
import { glanceView, reviewView } from "../shared/views/review.ts";
import { createChoiceCard, createChoicePage, LineCard } from "./cards.ts";
import { type Choice, Choices } from "./choices.ts";
import type { Display } from "./display.ts";
import { cut, wrap } from "./layout.ts";

const SHOWN_DIGEST_CHARS = 12;

interface Offer {
  digest: string;
  decide(decision: Decision): void;
  /** Disposed when the question ends, which removes the proposal's cards and marks its review page as outdated. */
  drawn: DisposableStack;
}

/** Shows a card for the waiting proposal, and its full review on request. */
export class ProposalCards implements Reviewer {
  readonly place = "the terminal";
  readonly #display: Display;
  #offer: Offer | undefined;
  /** The digest passed to `read` before `ask` was called for it. `ask` then opens that review at once. */
  #wanted: string | undefined;
  /** An unsent rejection reason. It is filled in again if the person rejects a newer proposal for the same plugins. */
  #unsent: { plugins: string; card: LineCard } | undefined;

  constructor(display: Display) {
    this.#display = display;
  }

  async ask(review: Review, withdrawn: AbortSignal): Promise<Decision | undefined> {
    const display = this.#display;
    const { promise, resolve } = Promise.withResolvers<Decision | undefined>();
    using drawn = new DisposableStack();
    drawn.use(addAbortListener(withdrawn, () => resolve(undefined)));
    const offer = { digest: review.digest, decide: resolve, drawn };
    const read = { key: "r", label: "Full review", take: () => this.read(review) };
    const body = (width: number): Text[] => {
      const shorten = (words: string): Text => cut(words, width - 15);
      return wrap(glanceView(review, shorten), width);
    };
    const choices = new Choices([read, ...this.#answers(review, offer)], display.redraw);
    const card = createChoiceCard({ title: `Proposal for generation ${review.generation}`, body, choices });
    drawn.defer(display.add(card, "waiting"));
    this.#offer = offer;
    if (this.#wanted === review.digest) this.read(review);
    return await promise;
  }

  /** Opens the full review as a page: now if its card is showing, and otherwise when `ask` is called for it. */
  read(review: Review): void {
    const [display, offer] = [this.#display, this.#offer];
    this.#wanted = offer?.digest === review.digest && !offer.drawn.disposed ? undefined : review.digest;
    if (!offer || this.#wanted) return;
    const later = { key: "l", label: "Later", take: () => display.close() };
    const choices = new Choices([later, ...this.#answers(review, offer)], display.redraw);
    const title = t`${bold("Review")} ${dim(review.digest.slice(0, SHOWN_DIGEST_CHARS))}`;
    const page = createChoicePage(title, reviewView(review), choices, "Esc goes back");
    offer.drawn.defer(() => {
      page.outdated = "This proposal has been decided or replaced. Esc goes back.";
    });
    display.open(page);
  }

  #answers({ changes }: Review, { decide, drawn }: Offer): Choice[] {
    const display = this.#display;
    const approve = (): void => {
      display.close();
      decide({ approve: true });
    };
    const reject = (): void => {
      display.close();
      const plugins = changes.map(({ plugin }) => plugin).join();
      const why = new LineCard("Why do you reject it? Its author reads this.", false, (reason) => {
        remove();
        this.#unsent = undefined;
        if (reason !== undefined) decide({ approve: false, reason });
      });
      if (this.#unsent?.plugins === plugins) why.press(this.#unsent.card.text);
      this.#unsent = { plugins, card: why };
      const remove = display.add(why, "focused");
      drawn.defer(remove);
    };
    return [
      { key: "y", label: "Approve", take: approve },
      { key: "n", label: "Reject", take: reject },
    ];
  }
}
