import { isDeepStrictEqual } from "node:util";
import type { DomainMetadata, Metadata, Protocol } from "./actions.ts";
import { TableDefinition } from "./table-definition.ts";

/** A definition as plain JSON. */
export interface StoredDefinition {
  readonly protocol: Protocol;
  readonly metadata: Metadata;
  readonly domains: readonly DomainMetadata[];
}

export function storedDefinition({ protocol, metadata, domains }: TableDefinition): StoredDefinition {
  return { protocol, metadata, domains: [...domains.values()] };
}

/** Takes from `base` each part that is unchanged, since a commit tells the changed parts by identity. */
export function restoreDefinition(stored: StoredDefinition, base?: TableDefinition): TableDefinition {
  const kept = <Part extends object>(part: Part, old: Part | undefined): Part =>
    old && sameAction(part, old) ? old : part;
  const [protocol, metadata] = [kept(stored.protocol, base?.protocol), kept(stored.metadata, base?.metadata)];
  const domains = new Map(stored.domains.map((each) => [each.domain, kept(each, base?.domains.get(each.domain))]));
  const same = protocol === base?.protocol && metadata === base.metadata && isDeepStrictEqual(domains, base.domains);
  return same ? base : new TableDefinition(protocol, metadata, domains);
}

/** A checkpoint and a commit spell an absent or empty field differently. */
export function sameAction(left: object, right: object): boolean {
  const isEmpty = (value: unknown): boolean => typeof value === "object" && Object.keys(value ?? {}).length === 0;
  const plain = (action: object): unknown =>
    JSON.parse(JSON.stringify(action, (_, value) => (isEmpty(value) ? undefined : value)));
  return isDeepStrictEqual(plain(left), plain(right));
}
