import type { SQSBatchResponse, SQSEvent } from "aws-lambda";
import { z } from "zod";
import { deadlineOf } from "../lib/service/deadline.ts";
import type { InvocationContext } from "../lib/service/handlers.ts";
import { runJob } from "../lib/service/jobs/run.ts";
import type { Service } from "../lib/service/service.ts";
import { lambda } from "./runtime/lambda.ts";
import { eachMessage } from "./runtime/messages.ts";

const jobMessage = z.object({ id: z.string() });

/** Runs the exports and operations that the API accepted. */
export function job(service: Service, event: SQSEvent, context: InvocationContext): Promise<SQSBatchResponse> {
  const deadline = deadlineOf(context);
  return eachMessage(service, "job", event, (body) => runJob(service, jobMessage.parse(JSON.parse(body)).id, deadline));
}

export const handler = lambda(job);
