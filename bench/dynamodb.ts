// DynamoDB's stand-in as a server of its own, as MinIO is. It prints its endpoint, and ends with its input.
import { startDynamoDb } from "../lib/local/dynamodb.ts";

console.log((await startDynamoDb()).endpoint);
process.stdin.on("end", () => process.exit(0)).resume();
