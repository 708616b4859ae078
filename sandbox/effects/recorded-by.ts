import type { Handler } from "./handler.ts";
import type { Action, Playback } from "./playback.ts";
import { measureSpan, type Recorder } from "./recording.ts";

/**
 * Makes `record` and `replay` for a kind whose replies are JSON. The `key` from `describe` is stored and shown to
 * people, so it must complete the sentence "The recorded call did not ...", as "run git status" does.
 */
export const recordedBy = <Request, Response>(
  describe: (request: Request) => Omit<Action, "words">,
): {
  record(handler: Handler<Request, Response>, recorder: Recorder): Handler<Request, Response>;
  replay(playback: Playback): Handler<Request, Response>;
} => ({
  record: (handler, recorder) => (request, context) => {
    const [startedAt, work] = [performance.now(), handler(request, context)];
    if (recorder.isFull) return work;
    return recorder.noteReply(describe(request).key, work, (value) => ({ value, span: measureSpan(startedAt) }));
  },
  replay: (playback) => async (request) => {
    const action = describe(request);
    playback.noteAction({ ...action, words: action.key, conditions: playback.fileChanges });
    return ((await playback.take(action.key)).value ?? null) as Response;
  },
});
