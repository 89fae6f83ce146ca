export type { MetricName } from "../service/environment.ts";
export { loadSettings, type Settings, type TableSettings } from "../service/settings/index.ts";
export { Lakehouse } from "./lakehouse.ts";
export type { LakehouseProps } from "./props.ts";
