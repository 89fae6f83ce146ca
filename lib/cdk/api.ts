import { AccessLogFormat } from "aws-cdk-lib/aws-apigateway";
import { HttpApi, type HttpMethod, HttpStage, LogGroupLogDestination } from "aws-cdk-lib/aws-apigatewayv2";
import { HttpIamAuthorizer } from "aws-cdk-lib/aws-apigatewayv2-authorizers";
import { HttpLambdaIntegration } from "aws-cdk-lib/aws-apigatewayv2-integrations";
import { Grant, type IGrantable } from "aws-cdk-lib/aws-iam";
import type { IFunction } from "aws-cdk-lib/aws-lambda";
import { Construct } from "constructs";
import { routeList } from "../service/api/routes.ts";
import { jobIdPrefix } from "../service/jobs/job.ts";
import { createLogGroup } from "./logs.ts";
import { grantRefused, isInOtherAccount } from "./other-accounts.ts";
import type { LakehouseProps } from "./props.ts";

const ACCESS_LOG = {
  requestId: "$context.requestId",
  time: "$context.requestTime",
  caller: "$context.identity.userArn",
  method: "$context.httpMethod",
  path: "$context.path",
  status: "$context.status",
};

export class Api extends Construct {
  readonly httpApi: HttpApi;
  readonly url: string;

  constructor(scope: Construct, id: string, handler: IFunction, props: LakehouseProps) {
    super(scope, id);
    this.httpApi = new HttpApi(this, "Gateway", {
      apiName: this.node.path,
      defaultAuthorizer: new HttpIamAuthorizer(),
      createDefaultStage: false,
    });
    const logs = createLogGroup(this, props, "apigateway");
    this.url = new HttpStage(this, "Stage", {
      httpApi: this.httpApi,
      autoDeploy: true,
      throttle: props.apiThrottle,
      accessLogSettings: {
        destination: new LogGroupLogDestination(logs),
        format: AccessLogFormat.custom(JSON.stringify(ACCESS_LOG)),
      },
    }).url;
    const integration = new HttpLambdaIntegration("Handler", handler, { scopePermissionToRoute: false });
    for (const { method, path } of routeList)
      this.httpApi.addRoutes({ path, methods: [method as HttpMethod], integration });
  }

  /** Allows the routes of one kind of access, for one table or for `*`. */
  grant(grantee: IGrantable, access: "read" | "write" | "undo", table: string): Grant {
    const allowed = [access, "any", "job", ...(access === "read" && table === "*" ? ["all"] : [])];
    const jobs = `${jobIdPrefix(table, ({ read: "export", write: "operation", undo: "undo" } as const)[access])}*`;
    const resourceArns = routeList
      .filter((route) => allowed.includes(route.access))
      // The stage is named, because a `*` in its place would also match slashes and so other tables' paths.
      .map(({ method, path }) =>
        this.httpApi.arnForExecuteApi(method, path.replace("{table}", table).replace("{id}", jobs), "$default"),
      );
    const grant = Grant.addToPrincipal({ grantee, actions: ["execute-api:Invoke"], resourceArns });
    if (grant.success && !isInOtherAccount(grantee, this)) return grant;
    throw grantRefused(
      grantee,
      "an HTTP API has no resource policy",
      "Grant a role of this account, and let the other assume it.",
    );
  }
}
