import ported from "readable-stream";
import { invalidType } from "./shared/errors.ts";
import { getTag } from "./shared/tags.ts";

// The `readable-stream` package is a copy of `node:stream` without `fromWeb` and `toWeb`, so this file adds those.

export const {
  Stream,
  Readable,
  Writable,
  Duplex,
  Transform,
  PassThrough,
  addAbortSignal,
  compose,
  finished,
  isErrored,
  isReadable,
  pipeline,
  getDefaultHighWaterMark,
  setDefaultHighWaterMark,
} = ported.Stream as typeof ported & { compose: unknown };
export const { promises } = Stream;

type NodeReadable = InstanceType<typeof Readable>;
type NodeWritable = InstanceType<typeof Writable>;

Object.assign(Readable, {
  fromWeb(stream: ReadableStream, options?: object): NodeReadable {
    if (getTag(stream) !== "ReadableStream")
      throw invalidType("readableStream", "an instance of ReadableStream", stream);
    return Readable.from(stream, { objectMode: false, ...options });
  },
  toWeb(stream: NodeReadable): ReadableStream {
    const chunks = stream[Symbol.asyncIterator]();
    return new ReadableStream(
      {
        async pull(controller) {
          const { done, value } = await chunks.next();
          if (done) controller.close();
          else controller.enqueue(Buffer.isBuffer(value) && !stream.readableObjectMode ? new Uint8Array(value) : value);
        },
        cancel: () => void stream.destroy(),
      },
      { highWaterMark: 0 },
    );
  },
});

Object.assign(Writable, {
  fromWeb(stream: WritableStream, options?: object): NodeWritable {
    const writer = stream.getWriter();
    return new Writable({
      ...options,
      write: (chunk, _encoding, done) => void writer.write(chunk).then(() => done(), done),
      final: (done) => void writer.close().then(() => done(), done),
      destroy: (error, done) => void Promise.allSettled([writer.abort(error)]).then(() => done(error)),
    });
  },
  toWeb(stream: NodeWritable): WritableStream {
    const ended = promises.finished(stream, { readable: false });
    return new WritableStream({
      start: (controller) => void ended.catch((error) => controller.error(error)),
      write: (chunk) =>
        new Promise((resolve, reject) => void stream.write(chunk, (error) => (error ? reject(error) : resolve()))),
      close() {
        stream.end();
        return ended;
      },
      abort: (reason) => void stream.destroy(reason),
    });
  },
});

export default Stream;
