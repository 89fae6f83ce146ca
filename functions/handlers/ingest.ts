import type { SQSBatchResponse, SQSEvent } from "aws-lambda";
import { deadlineOf } from "../../lib/service/deadline.ts";
import type { InvocationContext } from "../../lib/service/handlers.ts";
import { drainTable } from "../../lib/service/ingest/drain.ts";
import type { Service } from "../../lib/service/service.ts";
import { eachTable } from "./messages.ts";

/** Loads the pending files of each table that was woken. */
export function ingest(service: Service, event: SQSEvent, context: InvocationContext): Promise<SQSBatchResponse> {
  const deadline = deadlineOf(context);
  return eachTable(service, "ingest", event, async (table) => {
    await service.queues.woken?.(table);
    await drainTable(service, table, deadline);
  });
}
