import type { Handler } from "./handler.ts";
import { type Action, type Playback, PROJECT } from "./playback.ts";
import { measureSpan, type Recorder } from "./recording.ts";

/**
 * Makes `record` and `replay` for a kind whose replies are JSON. The keys from `toKey` are stored and shown to people,
 * so each must complete the sentence "The recorded call did not ...", as "run git status" does.
 */
export const recordedBy = <Request, Response>(
  toKey: (request: Request) => string,
  describe: (request: Request, playback: Playback) => Omit<Action, "key" | "words" | "target">,
): {
  record(handler: Handler<Request, Response>, recorder: Recorder): Handler<Request, Response>;
  replay(playback: Playback): Handler<Request, Response>;
} => ({
  record: (handler, recorder) => (request, context) => {
    const [startedAt, work] = [performance.now(), handler(request, context)];
    if (recorder.isFull) return work;
    return recorder.noteReply(toKey(request), work, (value) => ({ value, span: measureSpan(startedAt) }));
  },
  replay: (playback) => async (request) => {
    const key = toKey(request);
    const action = { ...describe(request, playback), key, words: key, target: PROJECT };
    playback.noteAction(action);
    return ((await playback.take(key, action)).value ?? null) as Response;
  },
});
