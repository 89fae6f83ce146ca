import type { Format } from "../reading/format.ts";

export const zip = {} as Format;
