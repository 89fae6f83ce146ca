/** A thread that runs tasks. `npm run generate` bundles it as text, so that it starts wherever the library is bundled. */

import { parentPort, workerData } from "node:worker_threads";
import { type Fault, ParquetError } from "./errors.ts";
import { kernelModule } from "./memory.ts";
import { type InputOf, mapArrays, runTask, type TaskName } from "./tasks.ts";

export type Reply =
  "ready" | { readonly result: unknown } | { readonly message: string; readonly fault?: Fault; readonly file?: string };

function reply(message: Reply): void {
  const buffers = new Set<ArrayBuffer>();
  mapArrays(message, (array) => {
    buffers.add(array.buffer as ArrayBuffer);
    return array;
  });
  parentPort?.postMessage(message, [...buffers]);
}

kernelModule(workerData);
parentPort?.on("message", ([name, input]: [TaskName, InputOf<TaskName>]) => {
  try {
    reply({ result: runTask(name, input) });
  } catch (error) {
    const { fault, file } = error instanceof ParquetError ? error : ({} as Partial<ParquetError>);
    reply({ message: (error as Error).message, fault, file });
  }
});
reply("ready");
