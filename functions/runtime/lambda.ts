import { rm } from "node:fs/promises";
import { Logger } from "@aws-lambda-powertools/logger";
import { injectLambdaContext } from "@aws-lambda-powertools/logger/middleware";
import { Metrics } from "@aws-lambda-powertools/metrics";
import middy, { type MiddyfiedHandler } from "@middy/core";
import { environmentSchema, METRICS_NAMESPACE } from "../../lib/service/environment.ts";
import type { InvocationContext } from "../../lib/service/handlers.ts";
import type { Service } from "../../lib/service/service.ts";
import { validate } from "../../lib/service/validation.ts";
import { record } from "./telemetry.ts";

/** Makes a Lambda handler of `handle`. Nothing is read or connected until its first invocation. */
export function lambda<Event, Result>(
  handle: (service: Service, event: Event, context: InvocationContext) => Promise<Result>,
): MiddyfiedHandler<Event, Result> {
  const logger = new Logger();
  const metrics = new Metrics({ namespace: METRICS_NAMESPACE });
  let service: Service | undefined;

  const connect = async (): Promise<Service> => {
    const environment = validate(environmentSchema, process.env, "INVALID_SETTINGS", "The function's environment");
    const { awsService } = await import("../../lib/service/aws.ts");
    const measured = environment.ALLUVIUM_TABLE_METRICS?.split(",");
    return awsService(environment, process.env, (event) => record(logger, metrics, event, measured));
  };
  const publishMetrics = (): void => {
    if (metrics.hasStoredMetrics()) metrics.publishStoredMetrics();
  };

  // middy's early timeout would answer while the work goes on. Handlers watch their own deadline and stop first.
  return middy<Event, Result>({ timeoutEarlyInMillis: 0 })
    .use(injectLambdaContext(logger))
    .use({ after: publishMetrics, onError: publishMetrics })
    .handler(async (event, context) => {
      service ??= await connect();
      // /tmp outlives an invocation that was killed.
      await rm(service.resources.scratchFolder, { recursive: true, force: true });
      await service.resources.cache?.tidy();
      return handle(service, event, context);
    });
}
