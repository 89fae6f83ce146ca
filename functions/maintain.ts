import { maintain } from "./handlers/maintain.ts";
import { lambda } from "./runtime/lambda.ts";

export const handler = lambda(maintain);
