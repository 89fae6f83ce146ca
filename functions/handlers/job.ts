import type { SQSBatchResponse, SQSEvent } from "aws-lambda";
import { z } from "zod";
import { deadlineOf } from "../../lib/service/deadline.ts";
import type { InvocationContext } from "../../lib/service/handlers.ts";
import { runJob } from "../../lib/service/job-runner/run.ts";
import { type NextRound, runStep, type Step } from "../../lib/service/job-runner/steps.ts";
import type { Service } from "../../lib/service/service.ts";
import { eachMessage } from "./messages.ts";

const jobMessage = z.object({ id: z.string() });

/** Runs the exports and operations that were queued, and the steps that the state machine asks for. */
export async function job(
  service: Service,
  event: SQSEvent | Step,
  context: InvocationContext,
): Promise<SQSBatchResponse | NextRound> {
  const deadline = deadlineOf(context);
  if ("step" in event) return runStep(service, event, deadline);
  return eachMessage(service, "job", event, (body) => runJob(service, jobMessage.parse(JSON.parse(body)).id, deadline));
}
