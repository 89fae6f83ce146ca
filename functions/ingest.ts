import { ingest } from "./handlers/ingest.ts";
import { lambda } from "./runtime/lambda.ts";

export const handler = lambda(ingest);
