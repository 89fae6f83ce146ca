import { once } from "node:events";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { promisify } from "node:util";
import { AlluviumError, messageOf } from "../errors.ts";

/** Listens on loopback only, and returns the server's URL. Port 0 takes any that is free. */
export async function listen(server: Server, port: number): Promise<string> {
  await once(server.listen(port, "127.0.0.1"), "listening").catch((cause: unknown) => {
    const message = `Could not listen on port ${port}: ${messageOf(cause)}. Choose another with --port.`;
    throw new AlluviumError("INVALID_ARGUMENT", message, { cause });
  });
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

export async function stopListening(server: Server): Promise<void> {
  const closed = promisify(server.close.bind(server))();
  server.closeAllConnections();
  await closed;
}
