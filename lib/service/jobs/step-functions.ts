import { SFNClient, StartExecutionCommand } from "@aws-sdk/client-sfn";
import { AlluviumError, messageOf } from "../../errors.ts";
import type { AwsClientConfig } from "../../storage/aws-config.ts";
import type { Workflow } from "../service.ts";

const MAX_NAME_LENGTH = 80;

export function stepFunctionsWorkflow(config: AwsClientConfig, stateMachineArn: string): Workflow {
  const client = new SFNClient(config);
  return {
    async start(input) {
      // A name is used once, so a job has one execution. The id ends in its unique part.
      const name = input.id.replace(/[^\w-]/g, "_").slice(-MAX_NAME_LENGTH);
      await client
        .send(new StartExecutionCommand({ stateMachineArn, name, input: JSON.stringify(input) }))
        .catch((cause: Error) => {
          if (cause.name === "ExecutionAlreadyExists") return;
          const message = `Could not start ${stateMachineArn}: ${messageOf(cause)}. Start the job again.`;
          throw new AlluviumError("STORAGE_FAILED", message, { retryable: true, cause });
        });
    },
  };
}
