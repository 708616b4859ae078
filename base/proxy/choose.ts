// Reads HTTP_PROXY, HTTPS_PROXY and NO_PROXY, to decide which proxy a request goes through.
import { BlockList, isIP } from "node:net";
import { RhoError } from "../errors.ts";
import { orUndefined } from "../fallback.ts";

/** As in curl, the lower-case name wins. */
const findVariable = (env: NodeJS.ProcessEnv, name: string): string | undefined =>
  [name.toLowerCase(), name].find((spelling) => env[spelling]?.trim());

const toBareHost = (hostname: string): string => hostname.replace(/^\[(.*)\]$/, "$1").replace(/\.$/, "");

/** `range` is an address, with or without a prefix length. */
function isInRange(host: string, range: string): boolean {
  const family = (address: string): "ipv4" | "ipv6" => (isIP(address) === 6 ? "ipv6" : "ipv4");
  const [network = "", bits = isIP(network) === 6 ? 128 : 32] = range.split("/");
  const list = new BlockList();
  orUndefined(() => list.addSubnet(network, Number(bits), family(network)));
  return list.check(host, family(host));
}

const isLoopback = (host: string): boolean =>
  isIP(host)
    ? ["127.0.0.0/8", "::1", "0.0.0.0"].some((range) => isInRange(host, range))
    : /(^|\.)localhost$/.test(host);

/** Whether one entry of NO_PROXY covers a host and port. A name covers its subdomains too. */
function isExempt(entry: string, host: string, port: string): boolean {
  const [, name = entry, onlyPort = port] = /^(\[.+\]|[^:]+):(\d+)$/.exec(entry) ?? [];
  const listed = toBareHost(name.toLowerCase()).replace(/^\*?\./, "");
  if (onlyPort !== port) return false;
  if (listed === "*") return true;
  return isIP(host) ? isInRange(host, listed) : host === listed || host.endsWith(`.${listed}`);
}

function parseProxy(value: string): URL | undefined {
  const proxy = URL.parse(value.includes("://") ? value : `http://${value}`);
  const isUsable = proxy && /^https?:$/.test(proxy.protocol) && orUndefined(() => decodeURIComponent(proxy.href));
  return isUsable ? proxy : undefined;
}

/** Returns the proxy for an http or https URL, or nothing if the URL is reached directly. */
export function chooseProxy(url: URL, env: NodeJS.ProcessEnv): URL | undefined {
  const isSecure = url.protocol === "https:";
  const variable = (isSecure && findVariable(env, "HTTPS_PROXY")) || findVariable(env, "HTTP_PROXY");
  if (!variable) return undefined;
  const [host, port] = [toBareHost(url.hostname), url.port || (isSecure ? "443" : "80")];
  const exemptions = env[findVariable(env, "NO_PROXY") ?? ""]?.match(/[^\s,]+/g) ?? [];
  if (exemptions.some((entry) => isExempt(entry, host, port))) return undefined;
  const proxy = parseProxy(env[variable]?.trim() ?? "");
  // A proxy on another machine would take a loopback address to mean that machine.
  if (isLoopback(host) && !(proxy && isLoopback(toBareHost(proxy.hostname)))) return undefined;
  if (proxy) return proxy;
  // The value may hold a password, so the message leaves it out.
  throw new RhoError("invalid_settings", {
    problem: `${variable} is not the URL of an http or https proxy.`,
    remedy:
      "Write it like http://proxy.example.com:8080, with any user name and password percent-encoded, or unset it.",
  });
}

/** The same variables, for a library that chooses the proxy itself. */
export function readProxyVariables(env: NodeJS.ProcessEnv): { http?: string; https?: string; noProxy?: string } {
  const read = (name: string): string | undefined => env[findVariable(env, name) ?? ""]?.trim();
  return { http: read("HTTP_PROXY"), https: read("HTTPS_PROXY"), noProxy: read("NO_PROXY") };
}
