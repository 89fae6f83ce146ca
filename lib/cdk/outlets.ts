import { Names, Stack } from "aws-cdk-lib";
import { CfnDatabase } from "aws-cdk-lib/aws-glue";
import { Grant, type IGrantable } from "aws-cdk-lib/aws-iam";
import { Construct } from "constructs";
import type { LakehouseProps } from "./props.ts";

/** Where the tables are made known: a Glue database and an event bus. */
export class Outlets extends Construct {
  /** Undefined when tables are not registered. */
  readonly databaseName: string | undefined;
  readonly eventBusArn: string;

  constructor(scope: Construct, id: string, { glueDatabase, eventBus }: LakehouseProps) {
    super(scope, id);
    this.databaseName = glueDatabase === false ? undefined : (glueDatabase ?? this.#createDatabase(scope));
    this.eventBusArn =
      eventBus?.eventBusArn ??
      Stack.of(this).formatArn({ service: "events", resource: "event-bus", resourceName: "default" });
  }

  grantPublish(grantee: IGrantable): void {
    Grant.addToPrincipal({ grantee, actions: ["events:PutEvents"], resourceArns: [this.eventBusArn] });
    if (!this.databaseName) return;
    // Glue checks a call on a table against its database and the catalog too.
    const resourceArns = ["catalog", `database/${this.databaseName}`, `table/${this.databaseName}/*`].map((resource) =>
      Stack.of(this).formatArn({ service: "glue", resource }),
    );
    Grant.addToPrincipal({ grantee, actions: ["glue:GetTable", "glue:CreateTable", "glue:UpdateTable"], resourceArns });
  }

  #createDatabase(lakehouse: Construct): string {
    const name = Names.uniqueResourceName(lakehouse, { maxLength: 100, separator: "_" }).toLowerCase();
    return new CfnDatabase(this, "Database", {
      catalogId: Stack.of(this).account,
      databaseInput: { name, description: "Alluvium's Delta tables" },
    }).ref;
  }
}
