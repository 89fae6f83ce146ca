import { EventBridgeClient, PutRuleCommand, PutTargetsCommand } from "@aws-sdk/client-eventbridge";
import { CreateDatabaseCommand, GetTableCommand, GlueClient } from "@aws-sdk/client-glue";
import {
  CreateStateMachineCommand,
  DescribeExecutionCommand,
  ListExecutionsCommand,
  SFNClient,
  StopExecutionCommand,
} from "@aws-sdk/client-sfn";
import {
  CreateQueueCommand,
  DeleteMessageCommand,
  GetQueueAttributesCommand,
  ReceiveMessageCommand,
  SQSClient,
} from "@aws-sdk/client-sqs";
import { definitionIn } from "../cdk/states.ts";
import { ACCOUNT, propertiesOf } from "./template.ts";

/** Makes in moto the template's queues, database and state machine, and a rule that keeps Alluvium's events. */
export async function createInMoto(endpoint, resources, resolved) {
  const [sqs, glue, sfn, bus] = [SQSClient, GlueClient, SFNClient, EventBridgeClient].map(
    (Client) => new Client({ endpoint }),
  );
  const triggers = [];
  for (const { EventSourceArn, FunctionName } of propertiesOf(resources, "AWS::Lambda::EventSourceMapping")) {
    const { FifoQueue, DelaySeconds = 0 } = resources[EventSourceArn["Fn::GetAtt"][0]].Properties;
    const url = resolved(EventSourceArn);
    const Attributes = { DelaySeconds: String(DelaySeconds), ...(FifoQueue && { FifoQueue: "true" }) };
    await sqs.send(new CreateQueueCommand({ QueueName: url.split("/").at(-1), Attributes }));
    triggers.push({ url, name: resolved(FunctionName) });
  }

  const [{ DatabaseInput }] = propertiesOf(resources, "AWS::Glue::Database");
  await glue.send(new CreateDatabaseCommand({ DatabaseInput }));

  const definition = definitionIn(resources, resolved);
  const { stateMachineArn } = await sfn.send(
    new CreateStateMachineCommand({
      name: propertiesOf(resources, "AWS::StepFunctions::StateMachine")[0].StateMachineName,
      definition: JSON.stringify(definition),
      roleArn: `arn:aws:iam::${ACCOUNT}:role/machine`,
    }),
  );

  const { QueueUrl: heard } = await sqs.send(new CreateQueueCommand({ QueueName: "heard" }));
  await bus.send(new PutRuleCommand({ Name: "all", EventPattern: JSON.stringify({ source: ["alluvium"] }) }));
  await bus.send(
    new PutTargetsCommand({ Rule: "all", Targets: [{ Id: "heard", Arn: `arn:aws:sqs:us-east-1:${ACCOUNT}:heard` }] }),
  );

  /** Takes every message of a queue, waiting for those that are delayed. */
  const receive = async (QueueUrl) => {
    const bodies = [];
    for (;;) {
      const { Attributes } = await sqs.send(new GetQueueAttributesCommand({ QueueUrl, AttributeNames: ["All"] }));
      if (Number(Attributes.ApproximateNumberOfMessages) + Number(Attributes.ApproximateNumberOfMessagesDelayed) === 0)
        return bodies;
      const { Messages = [] } = await sqs.send(new ReceiveMessageCommand({ QueueUrl, WaitTimeSeconds: 1 }));
      for (const { Body, ReceiptHandle } of Messages) {
        bodies.push(JSON.parse(Body));
        await sqs.send(new DeleteMessageCommand({ QueueUrl, ReceiptHandle }));
      }
    }
  };

  return {
    triggers,
    definition,
    receive,
    database: DatabaseInput.Name,
    glueTable: async (Name) => (await glue.send(new GetTableCommand({ DatabaseName: DatabaseInput.Name, Name }))).Table,
    /** The events since the last call. */
    events: () => receive(heard),
    /** The inputs of the executions started since the last call. moto records them and runs none. */
    async executions() {
      const { executions } = await sfn.send(new ListExecutionsCommand({ stateMachineArn, statusFilter: "RUNNING" }));
      const inputs = [];
      for (const { executionArn } of executions) {
        inputs.push(JSON.parse((await sfn.send(new DescribeExecutionCommand({ executionArn }))).input));
        await sfn.send(new StopExecutionCommand({ executionArn }));
      }
      return inputs;
    },
  };
}
