import type { Format } from "../reading/format.ts";

export const log = {} as Format;
