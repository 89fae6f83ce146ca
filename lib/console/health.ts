import { byUrgency } from "../service/health.ts";
import type { Table } from "./api.ts";

export type { Level } from "../service/health.ts";

export function needsAttention({ health }: Table): boolean {
  return byUrgency(health, { level: "warning" }) <= 0;
}

export function mostUrgentFirst(tables: readonly Table[]): Table[] {
  const troubled = tables.filter(needsAttention).sort((left, right) => byUrgency(left.health, right.health));
  return [...troubled, ...tables.filter((table) => !needsAttention(table))];
}
