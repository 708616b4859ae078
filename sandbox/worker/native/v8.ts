import { DefaultDeserializer, DefaultSerializer } from "node:v8";
import type { NativeContext } from "./module.ts";
import { OwnValue } from "./results.ts";

// V8's serializer, and the isolate's heap statistics. A Buffer crosses as a Uint8Array, so each side lists its Buffers.

type Hooks = { _writeHostObject(view: ArrayBufferView): void; _readHostObject(): NodeJS.ArrayBufferView };
const { _writeHostObject } = DefaultSerializer.prototype as DefaultSerializer & Hooks;
const { _readHostObject } = DefaultDeserializer.prototype as DefaultDeserializer & Hooks;

function serialize({ value, buffers }: { value: unknown; buffers: Set<unknown> }): Uint8Array {
  const serializer = Object.assign(new DefaultSerializer(), {
    _writeHostObject(view: ArrayBufferView): void {
      const isBuffer = buffers.has(view);
      _writeHostObject.call(this, isBuffer ? Buffer.from(view.buffer, view.byteOffset, view.byteLength) : view);
    },
  });
  serializer.writeHeader();
  serializer.writeValue(value);
  return serializer.releaseBuffer();
}

function deserialize(bytes: Uint8Array): OwnValue {
  const buffers: ArrayBufferView[] = [];
  const deserializer = Object.assign(new DefaultDeserializer(bytes), {
    // Boundary: worker -> guest. Node may put a view in its shared pool, so each one is copied out.
    _readHostObject(): ArrayBufferView {
      const view = _readHostObject.call(this);
      const own = view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength) as ArrayBuffer;
      if (!Buffer.isBuffer(view)) return new (view.constructor as DataViewConstructor)(own);
      const buffer = new Uint8Array(own);
      buffers.push(buffer);
      return buffer;
    },
  });
  deserializer.readHeader();
  return new OwnValue({ value: deserializer.readValue(), buffers });
}

export const createV8 = ({ readHeap }: NativeContext) => ({ serialize, deserialize, readHeap });
