import { addAbortListener } from "node:events";
import type { Decision, Reviewer } from "../../app/chat/offers.ts";
import type { ProposalService, Review } from "../../app/service/proposals.ts";
import { listSome } from "../../base/text.ts";
import { narrowReview, orderChanges, withNeeded } from "../shared/review-words.ts";
import { bold, dim, lines, paragraphs, type Text, t, yellow } from "../shared/text.ts";
import { detailsView, EVERYTHING, type Extras } from "../shared/views/review.ts";
import { summaryView } from "../shared/views/summary.ts";
import { wrap } from "../shared/width.ts";
import { createChoiceCard, createChoicePage, LineCard } from "./cards.ts";
import { type Choice, Choices } from "./choices.ts";
import type { Display } from "./display.ts";
import { Scroller } from "./layout.ts";

const SHOWN_DIGEST_CHARS = 12;
/** What a terminal of 24 rows has left for a card's text. */
const CARD_ROWS = 12;

const WORSE = "Newer calls have made the replay worse.";

interface Offer {
  /** The review that the answer is about. */
  review: Review;
  decide(decision: Decision): void;
  /** Disposed when the question ends, which removes the proposal's cards and marks its review page as outdated. */
  drawn: DisposableStack;
  /** Set once newer calls have made the replay worse than `review` says. */
  isWorse?: boolean;
}

/** What a review's page shows. With a `plugin`, the page's answers are about that plugin alone. */
interface Reading {
  plugin?: string;
  extras: Extras;
}

/** Keeps an approval from being given while part of the summary, and so perhaps a permission, is out of sight. */
class SummaryScroller extends Scroller {
  #rows = 0;

  /** Call this with the summary's rows whenever they are drawn. */
  measure(rows: Text[]): Text[] {
    this.#rows = rows.length;
    return rows;
  }

  ensureRead(): boolean {
    return this.ensureSeen(this.#rows);
  }
}

type Proposals = Pick<ProposalService, "review" | "untilWorse">;

/** Shows a card for the waiting proposal, and its full review on request. */
export class ProposalCards implements Reviewer {
  readonly place = "the terminal";
  readonly #display: Display;
  readonly #proposals: Proposals;
  #offer: Offer | undefined;
  /** What was passed to `read` before `ask` was called for that digest. `ask` then opens the review at once. */
  #wanted: (Reading & { digest: string }) | undefined;
  /** An unsent rejection reason. It is filled in again if the person rejects a newer proposal for the same plugins. */
  #unsent: { plugins: string; card: LineCard } | undefined;

  constructor(display: Display, proposals: Proposals) {
    this.#display = display;
    this.#proposals = proposals;
  }

  /** A card can wait for long, while the agent calls the tools. If that makes the replay worse, a new card replaces it. */
  async ask(first: Review, withdrawn: AbortSignal): Promise<Decision | undefined> {
    for (let review = first; ; ) {
      const answer = await this.#show(review, review !== first, withdrawn);
      if (answer !== "worse") return answer && { ...answer, troubles: review.troubles };
      review = await this.#proposals.review();
      if (withdrawn.aborted || review.digest !== first.digest) return undefined;
    }
  }

  async #show(review: Review, isAgain: boolean, withdrawn: AbortSignal): Promise<Decision | "worse" | undefined> {
    const display = this.#display;
    const { promise, resolve } = Promise.withResolvers<Decision | "worse" | undefined>();
    using drawn = new DisposableStack();
    const offer: Offer = { review, decide: resolve, drawn };
    drawn.use(addAbortListener(withdrawn, () => resolve(undefined)));
    const ended = drawn.adopt(new AbortController(), (controller) => controller.abort());
    void this.#proposals.untilWorse(review, ended.signal).then((isWorse) => {
      offer.isWorse = isWorse;
      if (isWorse) resolve("worse");
    });
    const scroller = new SummaryScroller();
    const body = (width: number): Text[] => {
      const summary = summaryView(review, { width, hasTitle: false, maxRows: CARD_ROWS });
      return scroller.measure(wrap([isAgain && yellow(WORSE), summary], width));
    };
    const reading = [
      { key: "r", label: "Full review", take: () => this.read(review, { extras: EVERYTHING }) },
      { key: "d", label: "Details", take: () => this.read(review, { extras: {} }) },
    ];
    const choices = new Choices([...reading, ...this.#answers(offer, scroller)], display.redraw);
    const card = createChoiceCard({ title: `Proposal for generation ${review.generation}`, body, choices, scroller });
    drawn.defer(display.add(card, "waiting"));
    this.#offer = offer;
    if (this.#wanted?.digest === review.digest) this.read(review, this.#wanted);
    return await promise;
  }

  /** Opens the review as a page: now if its card is showing, and otherwise when `ask` is called for it. */
  read(review: Review, { plugin, extras }: Reading): void {
    const [display, offer] = [this.#display, this.#offer];
    const { digest, changes } = review;
    const isOffered = offer?.review.digest === digest && !offer.drawn.disposed;
    this.#wanted = isOffered ? undefined : { digest, plugin, extras };
    if (!isOffered) return;
    const isAlone = plugin !== undefined && changes.length > 1;
    const together = isAlone ? withNeeded(changes, [plugin]) : undefined;
    const shown = together ? narrowReview(review, together) : review;
    const later = { key: "l", label: "Later", take: () => display.close() };
    const scroller = new SummaryScroller();
    const choices = new Choices([later, ...this.#answers(offer, scroller, together)], display.redraw);
    const title = t`${bold("Review")} ${dim(digest.slice(0, SHOWN_DIGEST_CHARS))}`;
    const hint = !isAlone && changes.length > 1 && dim("/review NAME lets you approve or reject one plugin.");
    const text = (width: number): Text => {
      const summary = scroller.measure(wrap(summaryView(shown, { width, maxRows: 0 }), width));
      return paragraphs(lines(summary, hint), detailsView(orderChanges(shown), extras, width));
    };
    const page = createChoicePage(title, text, choices, "Esc goes back", scroller);
    offer.drawn.defer(() => {
      page.outdated = `${offer.isWorse ? WORSE : "This proposal has been decided or replaced."} Esc goes back.`;
    });
    display.open(page);
  }

  /** `together` is one plugin, followed by those that it needs. Without it, the answers cover the whole proposal. */
  #answers({ review, decide, drawn }: Offer, scroller: SummaryScroller, together?: string[]): Choice[] {
    const display = this.#display;
    const all = review.summary.map(({ plugin }) => plugin);
    const rejected = together?.slice(0, 1);
    const approve = (): void => {
      if (!scroller.ensureRead()) {
        display.print(yellow("The summary has more lines. Read these, then approve."));
        return;
      }
      display.close();
      decide({ approve: true, only: together });
    };
    const reject = (): void => {
      display.close();
      const plugins = (rejected ?? all).toSorted().join();
      const question = `Why do you reject ${listSome(rejected ?? all, 20)}? Its author reads this.`;
      const why = new LineCard(question, false, (reason) => {
        remove();
        this.#unsent = undefined;
        if (reason !== undefined) decide({ approve: false, only: rejected, reason });
      });
      if (this.#unsent?.plugins === plugins) why.press(this.#unsent.card.text);
      this.#unsent = { plugins, card: why };
      const remove = display.add(why, "focused");
      drawn.defer(remove);
    };
    const name = (plugins: string[] | undefined): string =>
      plugins ? ` ${listSome(plugins, 3)}` : all.length > 1 ? " all" : "";
    return [
      { key: "y", label: `Approve${name(together)}`, take: approve },
      { key: "n", label: `Reject${name(rejected)}`, take: reject },
    ];
  }
}
