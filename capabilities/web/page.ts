/** A downloaded page, as it is sent to the thread that parses it. */
export interface Page {
  html: string;
  url: string;
}
