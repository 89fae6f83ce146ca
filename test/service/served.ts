import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { handlers } from "../../functions/handlers/index.ts";
import { startEmbedded } from "../../lib/local/embedded.ts";
import { routeList } from "../../lib/service/api/routes.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";

/** The whole service behind its HTTP API. Jobs see `jobOverrides` in their service. */
export async function start(tables = {}, jobOverrides = {}) {
  const data = temporaryFolder();
  const config = join(data, "alluvium.yaml");
  writeFileSync(config, JSON.stringify({ tables }));
  const runJobs = (service, ...rest) => handlers.job({ ...service, ...jobOverrides }, ...rest);
  const service = await startEmbedded({ handlers: { ...handlers, job: runJobs }, data, config, observe: () => {} });
  onTestFinished(() => service.close());

  /** Every reply is checked against the schema that the API publishes for it. */
  const call = async (request, body = undefined, headers = {}) => {
    const [method, path] = request.split(" ");
    const text = typeof body === "object" && !Buffer.isBuffer(body) ? JSON.stringify(body) : body;
    const response = await fetch(service.url + path, { method, body: text, headers });
    const reply = await response.json();
    await service.idle();
    expect(response.headers.get("content-type")).toBe(response.ok ? "application/json" : "application/problem+json");
    if (!response.ok) return reply;
    const route = routeList.find(({ key }) =>
      new RegExp(`^${key.replace(/\{\w+\}/, "[^/]+")}$`).test(request.split("?")[0]),
    );
    expect(response.status).toBe(route.status);
    route.response.parse(reply);
    return reply;
  };
  const post = (text, headers = {}, table = "t") =>
    call(`POST /tables/${table}/rows`, text, { "content-type": "text/csv", ...headers });
  const job = async (kind, body) => call(`GET /jobs/${(await call(`POST /tables/t/${kind}`, body)).id}`);
  const exported = async (body = {}) => {
    const { files } = await job("exports", { format: "csv", ...body });
    return (await (await fetch(files[0].url)).text()).trim().split("\n").slice(1).sort();
  };
  return { ...service, config, call, post, job, exported };
}
