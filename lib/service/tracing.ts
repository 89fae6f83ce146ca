import { type Attributes, SpanStatusCode, trace } from "@opentelemetry/api";
import { AlluviumError, messageOf } from "../errors.ts";

/** Runs `work` in a span named `alluvium.<name>`. Without a registered OpenTelemetry SDK, it records nothing. */
export function traced<T>(name: string, attributes: Attributes, work: () => Promise<T>): Promise<T> {
  const named = Object.fromEntries(Object.entries(attributes).map(([key, value]) => [`alluvium.${key}`, value]));
  return trace.getTracer("alluvium").startActiveSpan(`alluvium.${name}`, { attributes: named }, async (span) => {
    try {
      return await work();
    } catch (error) {
      span.setAttribute("error.type", error instanceof AlluviumError ? error.code : "INTERNAL");
      span.setStatus({ code: SpanStatusCode.ERROR, message: messageOf(error) });
      throw error;
    } finally {
      span.end();
    }
  });
}
