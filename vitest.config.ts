import { defineConfig } from "vitest/config";
import { LOOPBACK_AWS } from "./test/loopback-aws.ts";

const env = {
  ...LOOPBACK_AWS,
  AWS_DEFAULT_REGION: LOOPBACK_AWS.AWS_REGION,
  // As on AWS. For any other endpoint, the store would turn the SDK's checksums off.
  AWS_REQUEST_CHECKSUM_CALCULATION: "WHEN_SUPPORTED",
  AWS_RESPONSE_CHECKSUM_VALIDATION: "WHEN_SUPPORTED",
  CDK_DISABLE_CLI_TELEMETRY: "true",
  // Google's SDK has its own search for a metadata server.
  METADATA_SERVER_DETECTION: "none",
};

/** These need no peer, but run the built command, synthesize stacks, replace a module or take minutes. */
const SLOW = [
  "test/{cdk,cli,examples,model,simulation}/**/*.test.ts",
  "test/load/computed/*.histories.test.ts",
  "test/load/distributed/index*.test.ts",
  "test/load/reading/*.readers-agree.test.ts",
  "test/local/full-disk.test.ts",
  "test/service/ingest/start-large-load.test.ts",
  "test/service/erase/*.test.ts",
];
const inParallel = {
  maxWorkers: "100%",
  sequence: { groupOrder: 0 },
  env,
  tags: [{ name: "slow", description: "A long test among quick ones, which `npm test` leaves out." }],
  testTimeout: 120_000,
  hookTimeout: 120_000,
};

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          name: "unit",
          include: ["test/**/*.test.ts"],
          exclude: ["test/interop/**", ...SLOW],
          // Each worker loads the product once, not once for each file.
          isolate: false,
          restoreMocks: true,
          unstubEnvs: true,
          ...inParallel,
        },
      },
      { test: { name: "slow", include: SLOW, ...inParallel, testTimeout: 300_000 } },
      {
        test: {
          name: "interop",
          include: ["test/interop/**/*.test.ts"],
          globalSetup: ["test/interop/peers/spark-setup.ts"],
          env,
          fileParallelism: false,
          sequence: { groupOrder: 1 },
          testTimeout: 600_000,
          hookTimeout: 600_000,
        },
      },
    ],
  },
});
