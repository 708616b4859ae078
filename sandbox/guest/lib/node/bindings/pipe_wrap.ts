import { unsupported } from "../../net/errors.ts";

export const constants = { SOCKET: 0, SERVER: 1 };

export class Pipe {
  constructor() {
    throw unsupported('A plugin has no Unix sockets. Connect over TCP, and list "HOST:PORT" in permissions.net.');
  }
}
