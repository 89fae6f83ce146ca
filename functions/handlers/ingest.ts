import type { SQSBatchResponse, SQSEvent } from "aws-lambda";
import { deadlineOf } from "../../lib/service/deadline.ts";
import type { InvocationContext } from "../../lib/service/handlers.ts";
import { drainTable } from "../../lib/service/ingest/drain.ts";
import { handOverTable } from "../../lib/service/ingest/function-size.ts";
import type { Service } from "../../lib/service/service.ts";
import { eachTable } from "./messages.ts";

/** Loads the pending files of each table that was woken. */
export function ingest(service: Service, event: SQSEvent, context: InvocationContext): Promise<SQSBatchResponse> {
  const deadline = deadlineOf(context);
  const isRepeated = event.Records.some(({ attributes }) => Number(attributes.ApproximateReceiveCount) > 1);
  return eachTable(service, "ingest", event, async (table) => {
    await service.queues.woken?.(table);
    if (isRepeated && (await handOverTable(service, table, isRepeated))) return;
    await drainTable(service, table, deadline);
  });
}
