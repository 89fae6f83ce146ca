// A Lambda runtime for one function: it loads the handler from the working folder and invokes it for each message.
// It also reports the requests that each invocation made.
import { randomUUID } from "node:crypto";
import { ClientRequest } from "node:http";
import { pathToFileURL } from "node:url";

const [file, name] = process.argv[2].split(".");
const loading = import(pathToFileURL(`${file}.js`));

let requests = [];
const { end } = ClientRequest.prototype;
ClientRequest.prototype.end = function (body, ...rest) {
  const target = this.getHeader("x-amz-target");
  requests.push({
    method: this.method,
    path: this.path,
    target,
    body: this.path.includes("?delete") ? String(body) : undefined,
    input: target && JSON.parse(Buffer.from(body).toString()),
  });
  return end.call(this, body, ...rest);
};

process.on("message", async (event) => {
  requests = [];
  const endsAt = Date.now() + Number(process.argv[3]) * 1000;
  const context = {
    functionName: file,
    awsRequestId: randomUUID(),
    getRemainingTimeInMillis: () => endsAt - Date.now(),
  };
  try {
    const reply = await (await loading)[name](event, context);
    process.send({ reply, requests });
  } catch (error) {
    process.send({ error: { name: error.name, message: error.stack }, requests });
  }
});
