import type { HeadedLayout } from "../reading/log-layout.ts";
import { fixedSpelling } from "./fixed-spelling.ts";
import type { Preset } from "./preset.ts";

const log: HeadedLayout = {
  name: "a CloudFront standard log",
  delimiter: "\t",
  header: /^#Fields:/,
  preamble: /^#Version:/,
  telltale: /^(?:x_edge_|x_host_header$|cs_|sc_|c_ip$)/,
  fields: {
    date: "date",
    time: "string",
    timestamp: "seconds",
    timestamp_ms: "millis",
    sc_bytes: "long",
    sc_status: "long",
    cs_bytes: "long",
    time_taken: "double",
    fle_encrypted_fields: "long",
    c_port: "long",
    time_to_first_byte: "double",
    sc_content_len: "long",
    sc_range_start: "long",
    sc_range_end: "long",
    origin_fbl: "double",
    origin_lbl: "double",
    asn: "long",
  },
};

export const cloudfront: Preset = {
  settings: { format: "log" },
  reading: (options) => ({ ...fixedSpelling(options), log }),
};
