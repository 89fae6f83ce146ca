/** A file's schema as a tree, with one spelling for each of the annotations that Parquet writes in two ways. */

import { isDeepStrictEqual } from "node:util";
import { damaged, unsupported } from "./errors.ts";
import { PHYSICAL_TYPES, type PhysicalType, REPETITIONS, type Repetition, type SchemaElement } from "./format.ts";

const MAX_DEPTH = 100;

/** The older and the newer way to write each annotation. */
const ANNOTATIONS = {
  none: {},
  string: { convertedType: 0, logicalType: { string: {} } },
  map: { convertedType: 1, logicalType: { map: {} } },
  list: { convertedType: 3, logicalType: { list: {} } },
  date: { convertedType: 6, logicalType: { date: {} } },
  "utc millis": { convertedType: 9, logicalType: { timestamp: { isAdjustedToUtc: true, unit: { millis: {} } } } },
  "utc micros": { convertedType: 10, logicalType: { timestamp: { isAdjustedToUtc: true, unit: { micros: {} } } } },
  "local millis": { logicalType: { timestamp: { isAdjustedToUtc: false, unit: { millis: {} } } } },
  "local micros": { logicalType: { timestamp: { isAdjustedToUtc: false, unit: { micros: {} } } } },
  int8: { convertedType: 15, logicalType: { integer: { bitWidth: 8, isSigned: true } } },
  int16: { convertedType: 16, logicalType: { integer: { bitWidth: 16, isSigned: true } } },
} satisfies Record<string, Partial<SchemaElement>>;
const CONVERTED = { decimal: 5, int32: 17, int64: 18 };

export type Annotation = keyof typeof ANNOTATIONS | `decimal(${number},${number})` | "other";

export interface SchemaNode {
  readonly name: string;
  readonly repetition: Repetition;
  readonly annotation: Annotation;
  readonly fieldId?: number;
  /** A group has children, and a leaf has a type. */
  readonly children?: readonly SchemaNode[];
  readonly type?: PhysicalType;
  /** For the type `fixed`. */
  readonly length?: number;
}

/** A column of values, as decoding and encoding need to know it. */
export interface Leaf {
  readonly path: readonly string[];
  /** One for each name in the path. */
  readonly repetitions: readonly Repetition[];
  readonly type: PhysicalType;
  readonly annotation: Annotation;
  /** The bytes of a value in memory, where a boolean has four and a string is an address and a length. */
  readonly width: number;
  readonly maxDefinition: number;
  readonly maxRepetition: number;
}

const WIDTHS = { boolean: 4, int32: 4, int64: 8, int96: 12, float: 4, double: 8, bytes: 8 };

/** In the order of a row group's column chunks. */
export function leavesOf(nodes: readonly SchemaNode[], above: readonly SchemaNode[] = []): Leaf[] {
  return nodes.flatMap((node) => {
    const line = [...above, node];
    if (!node.type) return leavesOf(node.children ?? [], line);
    const repetitions = line.map(({ repetition }) => repetition);
    return {
      path: line.map(({ name }) => name),
      repetitions,
      type: node.type,
      annotation: node.annotation,
      width: node.type === "fixed" ? (node.length as number) : WIDTHS[node.type],
      maxDefinition: repetitions.filter((each) => each !== "required").length,
      maxRepetition: repetitions.filter((each) => each === "repeated").length,
    };
  });
}

function annotationOf({ logicalType, convertedType, precision, scale = 0 }: SchemaElement): Annotation {
  const decimal = logicalType ? logicalType.decimal : convertedType === CONVERTED.decimal && { precision, scale };
  if (decimal) return `decimal(${decimal.precision ?? 0},${decimal.scale})`;
  const isPlainInteger = logicalType
    ? logicalType.integer?.isSigned && logicalType.integer.bitWidth >= 32
    : convertedType === CONVERTED.int32 || convertedType === CONVERTED.int64;
  if (isPlainInteger) return "none";
  const known = Object.entries<Partial<SchemaElement>>(ANNOTATIONS).find(([, spelt]) =>
    logicalType ? isDeepStrictEqual(spelt.logicalType, logicalType) : spelt.convertedType === convertedType,
  );
  return (known?.[0] as Annotation | undefined) ?? "other";
}

/** The top-level columns. */
export function schemaFrom(elements: readonly SchemaElement[]): SchemaNode[] {
  let next = 1;
  const childrenOf = (count: number, depth: number): SchemaNode[] => {
    if (depth > MAX_DEPTH) unsupported("a schema this deep");
    if (count < 1) unsupported("a group with no columns");
    const nodes: SchemaNode[] = [];
    while (nodes.length < count) {
      const element = elements[next++] ?? damaged("its schema is cut short");
      const { name, fieldId, childCount, typeLength = 0 } = element;
      const repetition = REPETITIONS[element.repetition ?? -1] ?? damaged(`column ${name} has no repetition`);
      const common = { name, fieldId, repetition, annotation: annotationOf(element) };
      if (childCount || element.type === undefined)
        nodes.push({ ...common, children: childrenOf(childCount ?? 0, depth + 1) });
      else {
        const type = PHYSICAL_TYPES[element.type] ?? unsupported(`the type of column ${name}`);
        nodes.push({ ...common, type, length: type === "fixed" ? typeLength : undefined });
      }
    }
    return nodes;
  };
  const columns = childrenOf(elements[0]?.childCount ?? 0, 0);
  return next === elements.length ? columns : damaged("its schema has columns outside the root");
}

export function decimalSizeOf(annotation: Annotation): { precision: number; scale: number } | undefined {
  const [, precision, scale] = /^decimal\((\d+),(\d+)\)$/.exec(annotation) ?? [];
  return precision ? { precision: Number(precision), scale: Number(scale) } : undefined;
}

export function elementsFrom(columns: readonly SchemaNode[]): SchemaElement[] {
  const elementsOf = (node: SchemaNode): SchemaElement[] => {
    const decimal = decimalSizeOf(node.annotation);
    const element: SchemaElement = {
      name: node.name,
      type: node.type && PHYSICAL_TYPES.indexOf(node.type),
      typeLength: node.length,
      repetition: REPETITIONS.indexOf(node.repetition),
      childCount: node.children?.length,
      fieldId: node.fieldId,
      ...(decimal
        ? { ...decimal, convertedType: CONVERTED.decimal, logicalType: { decimal } }
        : (ANNOTATIONS[node.annotation as "none"] ?? unsupported(`the annotation of column ${node.name}`))),
    };
    return [element, ...(node.children ?? []).flatMap(elementsOf)];
  };
  return [{ name: "schema", childCount: columns.length }, ...columns.flatMap(elementsOf)];
}
