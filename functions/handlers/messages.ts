import type { SQSBatchResponse, SQSEvent } from "aws-lambda";
import { z } from "zod";
import type { Service, ServiceEvent } from "../../lib/service/service.ts";
import { isTableName } from "../../lib/service/settings/table-name.ts";
import { traced } from "../../lib/service/tracing.ts";

type Activity = Extract<ServiceEvent, { kind: "failed" }>["during"];

/** Handles messages in order, and asks SQS to deliver again only those that failed. */
export async function eachMessage(
  service: Service,
  during: Activity,
  { Records }: SQSEvent,
  handle: (body: string) => unknown,
): Promise<SQSBatchResponse> {
  const batchItemFailures: SQSBatchResponse["batchItemFailures"] = [];
  for (const { messageId, body } of Records) {
    try {
      await handle(body);
    } catch (error) {
      service.observe({ kind: "failed", during, error });
      batchItemFailures.push({ itemIdentifier: messageId });
    }
  }
  return { batchItemFailures };
}

const tableMessage = z.object({ table: z.string().refine(isTableName) });

/**
 * Handles messages that name a table. A failure is reported but not redelivered: a timer will ask again sooner,
 * and a message that waits for redelivery holds up the rest of its FIFO group.
 */
export function eachTable(
  service: Service,
  during: Activity,
  event: SQSEvent,
  handle: (table: string) => Promise<void>,
): Promise<SQSBatchResponse> {
  return eachMessage(service, during, event, (body) => {
    const { table } = tableMessage.parse(JSON.parse(body));
    return traced(during, { table }, () => handle(table)).catch((error: unknown) =>
      service.observe({ kind: "failed", during, table, error }),
    );
  });
}
