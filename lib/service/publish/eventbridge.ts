import { EventBridgeClient, PutEventsCommand } from "@aws-sdk/client-eventbridge";
import { AlluviumError, messageOf } from "../../errors.ts";
import type { AwsClientConfig } from "../../storage/aws-config.ts";
import { EVENT_SOURCE, type EventBus } from "./bus-and-catalog.ts";

const ENTRIES_PER_CALL = 10;
/** Of the events' details. Rules may match it, so it changes only when a field does. */
const FORMAT = 2;

/** `lakehouse` goes in each event, since several may share a bus. */
export function eventBridgeBus(config: AwsClientConfig, EventBusName: string, lakehouse: string): EventBus {
  const client = new EventBridgeClient(config);
  const failure = (reason: string, cause?: unknown): AlluviumError =>
    new AlluviumError(
      "STORAGE_FAILED",
      `Could not send events to the bus ${EventBusName}: ${reason}. Check that it exists and allows events:PutEvents.`,
      { retryable: true, cause },
    );
  return {
    async send(notices) {
      for (let start = 0; start < notices.length; start += ENTRIES_PER_CALL) {
        const Entries = notices.slice(start, start + ENTRIES_PER_CALL).map(({ type, detail }) => ({
          EventBusName,
          Source: EVENT_SOURCE,
          DetailType: type,
          Detail: JSON.stringify({ format: FORMAT, lakehouse, ...detail }),
        }));
        const reply = await client.send(new PutEventsCommand({ Entries })).catch((cause: unknown) => {
          throw failure(messageOf(cause), cause);
        });
        // A call succeeds even when some of its entries fail.
        const refused = reply.Entries?.find(({ ErrorCode }) => ErrorCode);
        if (refused) throw failure(`${refused.ErrorCode} (${refused.ErrorMessage})`);
      }
    },
  };
}
