import type { Format } from "../../reading/format.ts";

export const avro = {} as Format;
