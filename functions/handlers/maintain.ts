import type { SQSBatchResponse, SQSEvent } from "aws-lambda";
import { deadlineOf } from "../../lib/service/deadline.ts";
import type { InvocationContext } from "../../lib/service/handlers.ts";
import { maintainTable, queueMaintenance } from "../../lib/service/maintenance/maintain.ts";
import type { Service } from "../../lib/service/service.ts";
import { eachTable } from "./messages.ts";

/** A schedule queues its tables, and each message maintains one. */
export async function maintain(
  service: Service,
  event: SQSEvent | { task: "maintain"; schedule: string },
  context: InvocationContext,
): Promise<SQSBatchResponse | undefined> {
  if ("task" in event) {
    await queueMaintenance(service, event.schedule);
    return undefined;
  }
  const deadline = deadlineOf(context);
  return eachTable(service, "maintain", event, (table) => maintainTable(service, table, deadline));
}
