declare module "dynalite" {
  import type { Server } from "node:http";

  export default function dynalite(options: { path?: string; createTableMs?: number }): Server;
}

declare module "dynalite/db/index.js" {
  /** Its last argument is a callback. */
  export type Write = (...args: unknown[]) => void;

  const stores: { create(options: object): { db: Record<"put" | "del" | "batch", Write> } };
  export default stores;
}
