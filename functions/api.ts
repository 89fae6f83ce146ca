import { api } from "./handlers/api.ts";
import { lambda } from "./runtime/lambda.ts";

export const handler = lambda(api);
