import type { Format } from "../../reading/format.ts";

export const excel = {} as Format;
