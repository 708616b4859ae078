import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";

/** Writes a new self-signed certificate for localhost and 127.0.0.1 into `folder`. */
export function makeCertificate(folder: string) {
  const [keyFile, certFile] = [join(folder, "server.key"), join(folder, "server.crt")];
  const fixed = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=localhost".split(" ");
  const names = ["-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"];
  execFileSync("openssl", [...fixed, ...names, "-keyout", keyFile, "-out", certFile], { stdio: "ignore" });
  return { keyFile, certFile, key: readFileSync(keyFile, "utf8"), cert: readFileSync(certFile, "utf8") };
}
