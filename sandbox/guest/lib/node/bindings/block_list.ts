// The address arithmetic under `net.BlockList` and `net.SocketAddress`.
import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import { codedError } from "../../shared/errors.ts";
import { canonicalizeIP } from "./cares_wrap.ts";

export const AF_INET = 2;
export const AF_INET6 = 10;

const IPV4_MAPPED = 0xffffn << 32n;

export class SocketAddress {
  /** The address as 128 bits. An IPv4 address has those of its IPv6 form, so that a rule for either covers both. */
  readonly bits: bigint;
  readonly version: number;
  readonly #detail: { address?: string; port: number; family: number; flowlabel: number };

  constructor(address: string, port: number, family: number, flowlabel: number) {
    this.version = family === AF_INET ? 4 : 6;
    if (isIP(address) !== this.version) throw codedError(Error, "ERR_INVALID_ADDRESS", "Invalid socket address");
    const bytes = ipaddr.parse(address).toByteArray();
    this.bits = bytes.reduce((bits, byte) => (bits << 8n) | BigInt(byte), 0n) | (this.version === 4 ? IPV4_MAPPED : 0n);
    this.#detail = { address: canonicalizeIP(address), port, family, flowlabel };
  }

  detail(): { address?: string } {
    return this.#detail;
  }

  flowlabel(): number {
    return this.#detail.flowlabel;
  }
}

const show = (one: SocketAddress): string => `IPv${one.version} ${one.detail().address}`;

export class BlockList {
  readonly #rules: { first: bigint; last: bigint; text: string }[] = [];

  addAddress(address: SocketAddress): void {
    this.#rules.unshift({ first: address.bits, last: address.bits, text: `Address: ${show(address)}` });
  }

  addRange(start: SocketAddress, end: SocketAddress): boolean {
    if (start.bits > end.bits) return false;
    this.#rules.unshift({ first: start.bits, last: end.bits, text: `Range: ${show(start)}-${end.detail().address}` });
    return true;
  }

  addSubnet(network: SocketAddress, prefix: number): void {
    const mask = (1n << BigInt((network.version === 4 ? 32 : 128) - prefix)) - 1n;
    const text = `Subnet: ${show(network)}/${prefix}`;
    this.#rules.unshift({ first: network.bits & ~mask, last: network.bits | mask, text });
  }

  check({ bits }: SocketAddress): boolean {
    return this.#rules.some(({ first, last }) => first <= bits && bits <= last);
  }

  getRules(): string[] {
    return this.#rules.map(({ text }) => text);
  }
}
