import type { ConversionRules } from "../../delta/engine/convert.ts";
import type { Spelling } from "../../delta/engine/convert-text.ts";
import { asStored } from "../../delta/protocol/schema-evolution.ts";
import {
  type DataType,
  field,
  isNumeric,
  type StructField,
  type StructType,
  struct,
  typeName,
} from "../../delta/protocol/types.ts";
import { AlluviumError } from "../../errors.ts";
import { Inference } from "../values/infer.ts";
import { cleanName, fieldFor, type RawFile, type ReadOptions } from "./format.ts";
import type { PlainTypes } from "./plain-lines.ts";

/** How one file's columns become a table's. */
export interface Typing {
  /** The file's own types, under the table's names. */
  readonly named: StructType;
  /** The same columns with the types that they are stored as. Known structs keep the fields that the file lacks. */
  readonly typed: StructType;
  readonly rules: ConversionRules;
  /** For each of the file's columns, its type if the values that were seen are all in the commonest form. */
  readonly plain: PlainTypes;
  /** Equal for files that convert alike. */
  readonly signature: string;
  /** Equal for pieces of one file that give its text the same types and the same meaning. */
  readonly meaning: string;
}

/** `wanted` holds the columns that have a type already, and `declared` those of them that someone chose it for. */
export function typingOf(file: RawFile, wanted: StructType, declared: StructType, options: ReadOptions): Typing {
  const inference = new Inference(file, options);
  const spellings = new Map<string, Spelling>();

  const visit = (
    own: DataType,
    known: DataType | undefined,
    owner: StructField,
    path: readonly string[],
  ): [named: DataType, typed: DataType] => {
    if (typeof own === "string") {
      const profile = file.profiles.get(owner);
      const isDeclared = fieldFor(declared, path[0] as string) !== undefined;
      const leaf = known === "void" ? undefined : known;
      const fallback = {
        type: leaf ?? (own === "timestamp_ntz" ? "timestamp" : asStored(own)),
        spelling: { timeZone: options.timeZone, leadingZeros: isDeclared },
      };
      const { type, spelling } =
        profile && typeof leaf !== "object" ? inference.read(path.join("."), profile, leaf, isDeclared) : fallback;
      spellings.set(path.join("."), spelling);
      return [own, type];
    }
    const other = typeof known === "object" && known.type === own.type ? known : undefined;
    // Where the shapes differ the known type stands, and the conversion names the mismatch.
    const pair = (named: DataType, typed: DataType): [DataType, DataType] => [
      named,
      known && !other && known !== "void" ? known : typed,
    ];
    if (own.type === "array") {
      const [named, typed] = visit(
        own.elementType,
        other?.type === "array" ? other.elementType : undefined,
        owner,
        path,
      );
      return pair({ ...own, elementType: named }, { ...own, elementType: typed });
    }
    if (own.type === "map") {
      const map = other?.type === "map" ? other : undefined;
      const [named, typed] = visit(own.valueType, map?.valueType, owner, path);
      return pair({ ...own, valueType: named }, { ...own, keyType: map?.keyType ?? own.keyType, valueType: typed });
    }
    const members = own.fields.map((each, at) => {
      const match = fieldFor(other, each.name);
      const name = match?.name ?? (cleanName(each.name) || `_c${at}`);
      return { name, types: visit(each.type, match?.type, each, [...path, name]) };
    });
    checkDistinct(
      members.map(({ name }) => name),
      own,
    );
    const [named, typed] = [0, 1].map((side) =>
      struct(members.map(({ name, types }) => field(name, types[side] as DataType))),
    );
    return pair(named as StructType, typed as StructType);
  };

  const [named, typed] = visit(file.schema, wanted, field("", file.schema), []) as [StructType, StructType];
  return {
    named,
    typed,
    rules: { spelling: (path) => spellings.get(path) ?? {}, remedy },
    plain: typed.fields.map(({ name, type }) => {
      const { plainOnly, dateFormat, timestampFormat } = spellings.get(name) ?? {};
      return plainOnly && !dateFormat && !timestampFormat ? type : undefined;
    }),
    meaning: JSON.stringify([
      typed.fields.map(({ name, type }) => [name, typeName(type)]),
      [...spellings.values()].map(({ decimalComma = false, dateOrder = "day" }) => [decimalComma, dateOrder]),
    ]),
    signature: JSON.stringify([file.layout, named, typed, [...spellings]]),
  };
}

function checkDistinct(names: readonly string[], own: StructType): void {
  const seen = new Map<string, number>();
  for (const [at, name] of names.entries()) {
    const earlier = seen.get(name.toLowerCase());
    if (earlier !== undefined) {
      const message = `The names "${own.fields[earlier]?.name}" and "${own.fields[at]?.name}" both stand for column ${name}. Rename one.`;
      throw new AlluviumError("INVALID_SCHEMA", message);
    }
    seen.set(name.toLowerCase(), at);
  }
}

function remedy(path: string, type: DataType): string {
  const [top] = path.split(".");
  const wider = isNumeric(type)
    ? "such as decimal(38,9) or string"
    : type === "date"
      ? "such as timestamp or string"
      : "such as string";
  const format =
    type === "date"
      ? " name its form in csv.dateFormat,"
      : /^timestamp/.test(String(type))
        ? " name its form in csv.timestampFormat,"
        : "";
  const widen = top === path ? `set columns.${top} to a wider type` : `declare columns.${top} with a wider type for it`;
  return `Correct the value,${format} list it in csv.nullValues, or ${widen}, ${wider}; then retry the file.`;
}
