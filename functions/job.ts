import { job } from "./handlers/job.ts";
import { lambda } from "./runtime/lambda.ts";

export const handler = lambda(job);
