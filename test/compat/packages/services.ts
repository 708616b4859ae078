// Packages for keys, servers and programs.
import type { Cases } from "./case.ts";

const SITE = '"http://127.0.0.1:" + input.http';

export const SERVICES: Cases = {
  jsonwebtoken: {
    imports: 'import { generateKeyPairSync } from "node:crypto"; import jwt from "jsonwebtoken";',
    body: 'const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: 2048 }); return [jwt.sign({ a: 1, iat: 1 }, "shhhhh"), jwt.verify(jwt.sign({ a: 1, iat: 1 }, privateKey, { algorithm: "RS256" }), publicKey)];',
  },
  jose: {
    imports: 'import * as jose from "jose";',
    body: 'const { privateKey, publicKey } = await jose.generateKeyPair("ES256"); const token = await new jose.SignJWT({ a: 1 }).setProtectedHeader({ alg: "ES256" }).sign(privateKey); return jose.jwtVerify(token, await jose.importJWK(await jose.exportJWK(publicKey), "ES256"));',
  },
  bcryptjs: {
    imports: 'import bcrypt from "bcryptjs";',
    body: 'const hashed = await bcrypt.hash("B4c0n", 6); return [await bcrypt.compare("B4c0n", hashed), bcrypt.compareSync("other", hashed)];',
  },
  "node-forge": {
    imports: 'import forge from "node-forge";',
    body: 'const keys = forge.pki.rsa.generateKeyPair({ bits: 2048 }); const cert = forge.pki.createCertificate(); cert.publicKey = keys.publicKey; const names = [{ name: "commonName", value: "example.org" }]; cert.setSubject(names); cert.setIssuer(names); cert.sign(keys.privateKey); const read = forge.pki.certificateFromPem(forge.pki.certificateToPem(cert)); return [read.subject.getField("CN").value, read.verify(read)];',
  },
  axios: {
    imports: 'import axios from "axios";',
    needs: "net",
    body: `return [(await axios.get(${SITE} + "/moved")).data, (await axios.post(${SITE} + "/echo", { a: 1 }, { params: { q: "é" } })).data];`,
  },
  got: {
    imports: 'import got from "got";',
    needs: "net",
    body: `return [await got(${SITE} + "/moved").json(), await got.post(${SITE} + "/echo", { json: { a: 1 } }).json()];`,
  },
  "node-fetch": {
    imports: 'import fetch from "node-fetch";',
    needs: "net",
    body: `return [await (await fetch(${SITE} + "/moved")).json(), await (await fetch(${SITE} + "/echo", { method: "POST", body: "a=1" })).json()];`,
  },
  undici: {
    imports: 'import { request } from "undici";',
    needs: "net",
    body: `const { statusCode, body } = await request(${SITE} + "/echo", { method: "POST", body: "a" }); return [statusCode, await body.json()];`,
  },
  ws: {
    imports: 'import { once } from "node:events"; import WebSocket from "ws";',
    needs: "net",
    body: 'const ws = new WebSocket("ws://127.0.0.1:" + input.http); await once(ws, "open"); ws.send("something"); const [data] = await once(ws, "message"); ws.close(); return String(data);',
  },
  pg: {
    imports: 'import pg from "pg";',
    needs: "net",
    body: 'const client = new pg.Client(input.postgres); await client.connect(); const { rows } = await client.query("SELECT $1::text AS message", ["Hello"]); await client.end(); return rows;',
  },
  ioredis: {
    imports: 'import Redis from "ioredis";',
    needs: "net",
    body: 'const redis = new Redis(input.redis, "127.0.0.1"); await redis.set("key", "value"); const replies = await redis.pipeline().get("key").del("key").exec(); await redis.quit(); return replies;',
  },
  nodemailer: {
    imports: 'import nodemailer from "nodemailer";',
    needs: "net",
    body: 'const { accepted, response } = await nodemailer.createTransport({ host: "127.0.0.1", port: input.smtp }).sendMail({ from: "a@example.com", to: "b@example.com", subject: "Hello ✔", text: "Hi" }); return [accepted, response];',
  },
  execa: {
    imports: 'import { execa } from "execa";',
    needs: "exec",
    body: 'const { stdout } = await execa`git hash-object src/a.ts`; return [stdout, (await execa("git", ["nonsense"], { reject: false })).exitCode];',
  },
  "simple-git": {
    imports: 'import { simpleGit } from "simple-git";',
    needs: "exec",
    body: "const git = simpleGit(); return [(await git.log()).latest.message, (await git.status()).current];",
  },
};
