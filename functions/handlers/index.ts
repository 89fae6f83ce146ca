/** What each Lambda does. The local service runs these too, with none of the runtime that wraps them on AWS. */

import type { Handlers } from "../../lib/service/handlers.ts";
import { api } from "./api.ts";
import { ingest } from "./ingest.ts";
import { job } from "./job.ts";
import { maintain } from "./maintain.ts";
import { register } from "./register.ts";

export const handlers: Handlers = { register, ingest, maintain, api, job };
