import { clearTimeout, setInterval } from "../../../../timers.ts";
import { Histogram } from "../histogram.ts";

export default function monitorEventLoopDelay({ resolution = 10 } = {}): Histogram {
  const histogram = new Histogram();
  let timer: unknown;
  return Object.assign(histogram, {
    enable(): boolean {
      if (timer) return false;
      timer = setInterval(() => histogram.recordDelta(), resolution).unref();
      return true;
    },
    disable(): boolean {
      const wasEnabled = timer !== undefined;
      clearTimeout(timer);
      timer = undefined;
      return wasEnabled;
    },
  });
}
