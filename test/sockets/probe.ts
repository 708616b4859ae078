// A plugin that runs whichever function it is sent, so that many cases share one proposal.
import crypto from "node:crypto";
import dns from "node:dns";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import stream from "node:stream";
import tls from "node:tls";
import zlib from "node:zlib";

const MODULES = { crypto, dns, fs, http, https, net, stream, tls, zlib };

const text = async (readable) => Buffer.concat(await readable.toArray()).toString();
const failure = (emitter) => new Promise((resolve) => emitter.once("error", resolve));

const NAMES = Object.keys(MODULES).join(", ");

export const PROBE = `const tools = { ${NAMES}, once, text: ${text}, failure: ${failure} };
  return await (0, eval)(input.code)({ ...tools, at: input.at, call });`;

export const probeParts = (permissions, more = {}) => ({
  top: `import { once } from "node:events"; ${Object.keys(MODULES)
    .map((name) => `import ${name} from "node:${name}";`)
    .join(" ")}`,
  fields: `permissions: ${JSON.stringify(permissions)},`,
  ...more,
});

export const toInput = (scenario, at = {}) => ({ code: `(${scenario})`, at });

/** What the scenario gives in plain Node, as JSON. */
export const runInNode = async (scenario, at) =>
  JSON.parse(JSON.stringify(await scenario({ ...MODULES, once, text, failure, at })));
