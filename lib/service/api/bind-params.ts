import { bindParams } from "../../delta/tasks.ts";

interface WithSql {
  readonly where?: string;
  readonly set?: Readonly<Record<string, string>>;
  readonly params?: Readonly<Record<string, unknown>>;
}

/** The request with its `params` written into its Spark SQL, so that a job and its tasks need not carry them. */
export function withParamsBound<Request extends object>(request: Request): Request {
  const { params, ...rest } = request as WithSql;
  if (!params) return request;
  const set = Object.entries(rest.set ?? {}).map(([name, text]) => [name, bindParams(text, params)]);
  return {
    ...rest,
    ...(rest.where && { where: bindParams(rest.where, params) }),
    ...(rest.set && { set: Object.fromEntries(set) }),
  } as Request;
}
