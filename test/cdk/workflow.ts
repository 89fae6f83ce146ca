import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { App, Stack } from "aws-cdk-lib";
import { Template } from "aws-cdk-lib/assertions";
import { Lakehouse } from "../../lib/cdk/index.ts";
import { definitionIn } from "./states.ts";

/** The state machine's definition, as the construct synthesizes it. */
export function synthesizedMachine() {
  const outdir = mkdtempSync(join(tmpdir(), "alluvium-machine-"));
  const stack = new Stack(new App({ outdir, context: { "aws:cdk:bundling-stacks": [] } }), "Test");
  new Lakehouse(stack, "Lake");
  const { Resources } = Template.fromStack(stack).toJSON();
  rmSync(outdir, { recursive: true });
  return definitionIn(Resources, (part) => part.Ref ?? part["Fn::GetAtt"][0]);
}

/** Each step is throttled, then dies, then is done twice at once with the reply lost, and only then answers. */
export function unreliable(handle) {
  const calls = new Map();
  return async (step) => {
    const key = JSON.stringify(step);
    calls.set(key, (calls.get(key) ?? 0) + 1);
    const fault = ["Lambda.TooManyRequestsException", "Runtime.OutOfMemory", "Lambda.Unknown"][calls.get(key) - 1];
    if (fault === "Lambda.Unknown") await Promise.all([handle(step), handle(step)]);
    if (fault) throw Object.assign(new Error(), { name: fault });
    return handle(step);
  };
}
