import { AlluviumError } from "../../../errors.ts";
import type { Snapshot } from "../../log/snapshot.ts";
import { redefine } from "../../protocol/redefine.ts";
import { TableDefinition } from "../../protocol/table-definition.ts";
import type { Change } from "../../transaction/change.ts";

/** § Domain Metadata. Without a configuration it removes the domain. */
export function planDomain(snapshot: Snapshot, domain: string, configuration: string | undefined): Change {
  if (domain === "" || domain.startsWith("delta.")) {
    throw new AlluviumError(
      "INVALID_ARGUMENT",
      `The domain "${domain}" is not free. Use a name that does not start with "delta.".`,
    );
  }
  const able = redefine(snapshot.definition, { features: configuration === undefined ? [] : ["domainMetadata"] });
  const domains = new Map(able.domains);
  if (configuration === undefined) domains.delete(domain);
  else domains.set(domain, { domain, configuration, removed: false });
  const definition = new TableDefinition(able.protocol, able.metadata, domains);
  return { operation: "SET DOMAIN METADATA", parameters: { domain }, metrics: {}, actions: [], definition };
}
