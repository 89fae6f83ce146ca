import { Duration } from "aws-cdk-lib";
import type { IKey } from "aws-cdk-lib/aws-kms";
import { Queue, QueueEncryption, type QueueProps } from "aws-cdk-lib/aws-sqs";
import { Construct } from "constructs";
import { TIMEOUT_SECONDS } from "../service/handlers.ts";

export class Queues extends Construct {
  readonly landed: Queue;
  readonly wake: Queue;
  readonly smallWake: Queue;
  readonly maintenance: Queue;
  readonly jobs: Queue;
  readonly reads: Queue;
  readonly deadLetters: Queue[] = [];

  constructor(scope: Construct, id: string, encryptionMasterKey?: IKey) {
    super(scope, id);
    const common: QueueProps = {
      encryptionMasterKey,
      encryption: encryptionMasterKey ? QueueEncryption.KMS : QueueEncryption.SQS_MANAGED,
      enforceSSL: true,
    };
    const queue = (name: string, visibilitySeconds: number, props: QueueProps = {}): Queue => {
      const deadLetters = new Queue(this, `${name}DeadLetters`, {
        ...common,
        fifo: props.fifo,
        retentionPeriod: Duration.days(14),
      });
      this.deadLetters.push(deadLetters);
      return new Queue(this, name, {
        ...common,
        ...props,
        visibilityTimeout: Duration.seconds(visibilitySeconds),
        // Each halving of a batch that kills its worker takes deliveries, and so does being throttled.
        deadLetterQueue: { queue: deadLetters, maxReceiveCount: 25 },
      });
    };
    this.landed = queue("Landed", 6 * TIMEOUT_SECONDS.register);
    // Files that land together then share a commit.
    const deliveryDelay = Duration.seconds(2);
    // Six times the timeout, as AWS advises, would leave a table waiting for 90 minutes after a crash.
    this.wake = queue("Wake", TIMEOUT_SECONDS.ingest + 30, { fifo: true, deliveryDelay });
    this.smallWake = queue("SmallWake", TIMEOUT_SECONDS.ingest + 30, { fifo: true, deliveryDelay });
    this.maintenance = queue("Maintenance", TIMEOUT_SECONDS.maintain + 30, { fifo: true });
    this.jobs = queue("Jobs", TIMEOUT_SECONDS.job + 30);
    this.reads = queue("Reads", TIMEOUT_SECONDS.job + 30);
  }
}
