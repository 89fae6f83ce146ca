import type { Service } from "./service.ts";

export const HANDLER_NAMES = ["register", "ingest", "maintain", "api", "job"] as const;
export type HandlerName = (typeof HANDLER_NAMES)[number];

export interface InvocationContext {
  getRemainingTimeInMillis(): number;
}

/** A Lambda's work, given the service to do it in. Whatever stands in for AWS calls these. */
export type Handlers = Readonly<
  Record<HandlerName, (service: Service, event: never, context: InvocationContext) => Promise<unknown>>
>;

/** API Gateway gives up after 30 seconds, and Lambda after 900. */
export const TIMEOUT_SECONDS: Readonly<Record<HandlerName, number>> = {
  register: 60,
  ingest: 900,
  maintain: 900,
  api: 29,
  job: 900,
};
