import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { INBOX_TABLE, LOCK_TABLE } from "../../lib/local/dynamodb.ts";

/** moto's. */
export const ACCOUNT = "123456789012";
const PSEUDO = { "AWS::Partition": "aws", "AWS::Region": "us-east-1", "AWS::AccountId": ACCOUNT };
const NAMES = { Landing: "landing", Lake: "lake", Work: "work", Inbox: INBOX_TABLE, Lock: LOCK_TABLE };

/** Synthesizes the app of this checkout, or of another, into `folder`. */
export function synthesize(folder, tables, moreContext = {}, checkout = ".") {
  const config = join(folder, "alluvium.yaml");
  writeFileSync(config, JSON.stringify({ tables }));
  const context = {
    ...JSON.parse(readFileSync("cdk.json", "utf8")).context,
    ...moreContext,
    config,
    "aws:cdk:enable-path-metadata": true,
  };
  execFileSync(process.execPath, ["--import", "tsx", "bin/app.ts"], {
    env: { ...process.env, CDK_OUTDIR: folder, CDK_CONTEXT_JSON: JSON.stringify(context) },
    cwd: checkout,
    stdio: "pipe",
  });
  const file = join(folder, "Alluvium.template.json");
  return { file, resources: JSON.parse(readFileSync(file, "utf8")).Resources };
}

/** Resolves a template's values. A bucket, table, queue or function stands for its own ARN, by its name or URL. */
export function resolverOf(resources, sqsEndpoint) {
  const resolved = (value) => {
    if (value["Fn::Join"]) return value["Fn::Join"][1].map(resolved).join("").replace("arn:aws:s3:::", "");
    const id = value.Ref ?? value["Fn::GetAtt"]?.[0];
    if (!id || id in PSEUDO) return PSEUDO[id] ?? value;
    const { Type, Properties, Metadata } = resources[id];
    const name = Metadata["aws:cdk:path"].split("/")[3];
    if (Type === "AWS::SQS::Queue") return `${sqsEndpoint}/${ACCOUNT}/${name}${Properties.FifoQueue ? ".fifo" : ""}`;
    if (Type === "AWS::Lambda::Function") return functionNameOf(Properties);
    return Properties?.DatabaseInput?.Name ?? NAMES[name] ?? id;
  };
  return resolved;
}

export const functionNameOf = ({ Description }) => Description?.replace("Alluvium: ", "");

export function propertiesOf(resources, type) {
  return Object.values(resources).flatMap(({ Type, Properties }) => (Type === type ? [Properties] : []));
}
