/** Taking loads back: what the service asks of the loader to unload, rebuild and erase. */

export { type EraseRequest, eraseFromLake, type LakeErasure, liftErasure, type Member } from "./erase.ts";
export type { Copy, Examined } from "./landed-rows.ts";
export { quarantinedFiles } from "./quarantined.ts";
export { swapIn } from "./swap.ts";
export { unloadByLineage } from "./unload.ts";
