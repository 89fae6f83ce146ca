import { register } from "./handlers/register.ts";
import { lambda } from "./runtime/lambda.ts";

export const handler = lambda(register);
