import { hash } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join, relative } from "node:path";
import { gzipSync } from "node:zlib";
import semver from "semver";
import { createSync, WriteEntry } from "tar";
import { packageFolder } from "../../base/installation.ts";

export const integrityOf = (bytes) => `sha512-${hash("sha512", bytes, "base64")}`;

/** A file's value is its content, or the fields of its tar entry. */
function pack(files) {
  const entries = Object.entries(files).map(([name, body]) => {
    const header = { path: `package/${name}`, mtime: new Date(0) };
    return body.type ? new WriteEntry({ ...header, ...body }) : new WriteEntry(header, body);
  });
  return gzipSync(Buffer.concat([...createSync({}, entries)]), { level: 1 });
}

/** An npm registry on loopback. With a `token`, it answers only requests that carry it. */
export async function startRegistry({ token = undefined } = {}) {
  const listings = new Map();
  const tarballs = new Map();
  const requests = [];
  const server = createServer((request, response) => {
    const path = decodeURIComponent(request.url.slice(1));
    requests.push(path);
    const send = (status, json) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(json));
    if (registry.isDown) return request.socket.destroy();
    if (token && request.headers.authorization !== `Bearer ${token}`) return send(401, { error: "Unauthorized" });
    if (tarballs.has(path)) return response.end(tarballs.get(path));
    const versions = listings.get(path);
    if (!versions) return send(404, { error: "Not found" });
    return send(200, { name: path, "dist-tags": { latest: semver.rsort(Object.keys(versions))[0] }, versions });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}/`;

  const registry = {
    url,
    requests,
    isDown: false,

    /** Returns the package as a build lists it. `dist` overrides what the registry says of the tarball. */
    publish(manifest, files = { "index.js": "module.exports = 1;" }, dist = {}) {
      const whole = { version: "1.0.0", ...manifest };
      const { name, version } = whole;
      const tarball = pack({ "package.json": JSON.stringify(whole), ...files });
      const path = `${name}/-/${name.split("/").at(-1)}-${version}.tgz`;
      const integrity = integrityOf(tarball);
      tarballs.set(path, tarball);
      const listed = { ...whole, dist: { tarball: url + path, integrity, shasum: hash("sha1", tarball), ...dist } };
      listings.set(name, { ...listings.get(name), [version]: listed });
      return { name, version, integrity };
    },

    /** Publishes a package from rho's own node_modules, with all that it depends on. */
    publishInstalled(name, from = undefined) {
      const folder = packageFolder(name, from);
      const manifest = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
      if (listings.get(name)?.[manifest.version]) return;
      const paths = readdirSync(folder, { recursive: true, withFileTypes: true })
        .filter((entry) => entry.isFile())
        .map((entry) => relative(folder, join(entry.parentPath, entry.name)))
        .filter((path) => !path.startsWith("node_modules/"));
      registry.publish(manifest, Object.fromEntries(paths.map((path) => [path, readFileSync(join(folder, path))])));
      for (const dependency of Object.keys(manifest.dependencies ?? {})) registry.publishInstalled(dependency, folder);
    },

    async close() {
      server.closeAllConnections();
      await once(server.close(), "close");
    },
  };
  return registry;
}
