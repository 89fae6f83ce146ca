import type { HeadedLayout } from "../reading/log-layout.ts";
import { fixedSpelling } from "./fixed-spelling.ts";
import type { Preset } from "./preset.ts";

const log: HeadedLayout = {
  name: "a VPC flow log",
  delimiter: " ",
  header: /^(?=[a-z][a-z\d_ -]*$)/,
  telltale: /^(?:(?:pkt_)?(?:src|dst)(?:addr|port)|interface_id|log_status|tcp_flags|flow_direction|traffic_path)$/,
  fields: {
    version: "long",
    account_id: "string",
    srcport: "long",
    dstport: "long",
    protocol: "long",
    packets: "long",
    bytes: "long",
    start: "seconds",
    end: "seconds",
    action: "string",
    vpc_id: "string",
    subnet_id: "string",
    instance_id: "string",
    tcp_flags: "long",
    type: "string",
    region: "string",
    az_id: "string",
    sublocation_type: "string",
    sublocation_id: "string",
    pkt_src_aws_service: "string",
    pkt_dst_aws_service: "string",
    traffic_path: "long",
  },
};

export const vpcFlow: Preset = {
  settings: { format: "log" },
  reading: (options) => ({ ...fixedSpelling(options), log }),
};
