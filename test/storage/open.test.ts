import { resolve } from "node:path";
import { expect, test } from "vitest";
import { awsClientConfig } from "../../lib/storage/aws-config.ts";
import { openStore } from "../../lib/storage/open.ts";

test.each([
  ["orders/", resolve("orders")],
  ["file:///data/my%20orders/", "/data/my orders"],
  ["file:/data/orders", "/data/orders"],
  ["s3://lake/my orders/", "s3://lake/my orders"],
  ["s3a://lake", "s3a://lake"],
])("opens %s", async (location, root) => {
  expect((await openStore(location)).location).toBe(root);
});

test.each([
  ["ftp://host/orders", "UNSUPPORTED"],
  ["s3:///orders", "INVALID_ARGUMENT"],
  ["", "INVALID_ARGUMENT"],
])("refuses '%s'", async (location, code) => {
  await expect(openStore(location)).rejects.toMatchObject({ code });
});

test("options win over the environment, and a service's endpoint over the general one", () => {
  const environment = { AWS_ENDPOINT_URL: "http://127.0.0.1:1", AWS_ENDPOINT_URL_DYNAMODB: "http://127.0.0.1:2" };
  const endpoint = (options, service) => awsClientConfig(options, service, environment).endpoint;
  expect(endpoint({}, "s3")).toBe("http://127.0.0.1:1");
  expect(endpoint({ endpoint: "http://127.0.0.1:3" }, "dynamodb")).toBe("http://127.0.0.1:2");
  expect(endpoint({ aws_endpoint: "http://127.0.0.1:3" }, "s3")).toBe("http://127.0.0.1:3");
  expect(awsClientConfig({ AWS_ACCESS_KEY_ID: "a", secret_access_key: "b", region: "r" }, "s3", {})).toMatchObject({
    region: "r",
    credentials: { accessKeyId: "a", secretAccessKey: "b" },
  });
});
