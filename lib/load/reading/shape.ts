import { isLosslessNumber, stringify } from "lossless-json";
import { MAX_COLUMNS, MAX_NESTING } from "../../delta/protocol/schema.ts";
import { type DataType, field, type StructField, struct, typeName } from "../../delta/protocol/types.ts";
import { AlluviumError } from "../../errors.ts";
import type { ColumnProfile, Survey } from "../values/profile.ts";
import { fieldFor, nameKey } from "./format.ts";

type Kind = "scalar" | "object" | "array";

/** Thrown for a value that makes its row bad. */
export class BadRow extends Error {}

export function kindOf(value: unknown): Kind {
  if (Array.isArray(value)) return "array";
  return typeof value === "object" && value !== null && !isLosslessNumber(value) ? "object" : "scalar";
}

interface Shared {
  readonly newProfile: () => ColumnProfile;
  readonly nulls: ReadonlySet<string>;
  members: number;
  /** Whether only JavaScript can bring the values to their shape. */
  irregular: boolean;
}

/** What was found at one place in a file's records. Where kinds are mixed, the place holds JSON text. */
export class JsonShape {
  readonly #kinds = new Set<Kind>();
  readonly #profile: ColumnProfile;
  readonly #members = new Map<string, { name: string; at: number; shape: JsonShape }>();
  readonly #bySpelling = new Map<string, { name: string; at: number; shape: JsonShape }>();
  #inner?: JsonShape;

  constructor(
    private readonly wanted: DataType | undefined,
    private readonly shared: Shared,
    private readonly path: readonly string[] = [],
    private readonly depth = 0,
  ) {
    if (depth > MAX_NESTING)
      throw new AlluviumError(
        "LIMIT_EXCEEDED",
        `Column ${path[0]} nests more than ${MAX_NESTING} deep. Declare it as a string.`,
      );
    this.#profile = shared.newProfile();
    shared.irregular ||= wanted === "variant" || (typeof wanted === "object" && wanted.type === "map");
  }

  add(value: unknown, line: number): void {
    if (value === null || (typeof value === "string" && this.shared.nulls.has(value))) return;
    const kind = kindOf(value);
    const expected = this.#wantedKind();
    if (expected && kind !== expected) {
      this.shared.irregular = true;
      return;
    }
    this.#kinds.add(kind);
    this.shared.irregular ||= this.#kinds.size > 1;
    if (this.wanted === "string" || this.wanted === "variant") return;
    if (kind === "scalar") {
      this.#profile.quoted ||= typeof value === "string" && !/^(|NaN|-?Infinity)$/.test(value);
      this.#profile.add(String(value), line, typeof value !== "string");
    } else if (kind === "array" || this.#isMap()) {
      for (const each of Object.values(value as object)) this.#innerShape().add(each, line);
    } else for (const [name, each] of Object.entries(value as object)) this.#member(name).shape.add(each, line);
  }

  survey(): Survey {
    const members = [...this.#members.values()].map(({ name, shape }) => [name, shape.survey()] as const);
    return { kinds: [...this.#kinds], profile: this.#profile, members, inner: this.#inner?.survey() };
  }

  absorb({ kinds = [], profile, members = [], inner }: Survey): void {
    for (const kind of kinds) this.#kinds.add(kind);
    this.shared.irregular ||= this.#kinds.size > 1;
    if (profile) this.#profile.absorb(profile);
    for (const [name, seen] of members) this.#member(name).shape.absorb(seen);
    if (inner) this.#innerShape().absorb(inner);
  }

  /** The type as the engine first reads it, with text at every leaf. It fills `profiles` as it goes. */
  rawType(profiles: Map<StructField, ColumnProfile>): { type: DataType; profile?: ColumnProfile } {
    const kind = this.#kind();
    if (kind === "scalar") {
      // JSON text among the values makes the whole column text.
      const profile = this.shared.newProfile();
      profile.absorb(this.#profile);
      if (this.#kinds.has("object") || this.#kinds.has("array")) profile.add("{}", 0);
      return { type: "string", profile };
    }
    if (kind === "array" || this.#isMap()) {
      const { type, profile } = this.#innerShape().rawType(profiles);
      const list: DataType = { type: "array", elementType: type, containsNull: true };
      return {
        type: kind === "array" ? list : { type: "map", keyType: "string", valueType: type, valueContainsNull: true },
        profile,
      };
    }
    const fields = [...this.#members.values()].map(({ name, shape }) => {
      const { type, profile } = shape.rawType(profiles);
      const member = field(name, type);
      if (profile) profiles.set(member, profile);
      return member;
    });
    return { type: struct(fields) };
  }

  /** A value in the shape of `rawType`, with members keyed by position. */
  normalize(value: unknown): unknown {
    if (value === null || (typeof value === "string" && this.shared.nulls.has(value))) return null;
    const [kind, expected] = [kindOf(value), this.#kind()];
    if (expected === "scalar") {
      const text = typeof value === "string" && this.wanted !== "variant" ? value : (stringify(value) as string);
      if (/\p{Cs}/u.test(text))
        throw new BadRow(`column ${this.path.join(".")} holds half of a character. Correct its \\u escape.`);
      return text;
    }
    if (kind !== expected) {
      const shown = (stringify(value) as string).slice(0, 80);
      throw new BadRow(
        `column ${this.path.join(".")}: ${shown} is not ${typeName(this.wanted as DataType).slice(0, 200)}. Correct the value.`,
      );
    }
    if (kind === "array") return (value as unknown[]).map((each) => this.#innerShape().normalize(each));
    const entries = Object.entries(value as object);
    if (this.#isMap())
      return Object.fromEntries(entries.map(([key, each]) => [key, this.#innerShape().normalize(each)]));
    const cells: Record<number, unknown> = {};
    for (const [name, each] of entries) {
      const { at, shape, name: first } = this.#member(name);
      if (at in cells) throw new BadRow(`two keys stand for column ${first}, ignoring case. Rename one.`);
      cells[at] = shape.normalize(each);
    }
    return cells;
  }

  #wantedKind(): Kind | undefined {
    if (typeof this.wanted !== "object") return undefined;
    return this.wanted.type === "array" ? "array" : "object";
  }

  #kind(): Kind {
    const [only = "scalar", other] = this.#kinds;
    const kind = this.#wantedKind() ?? (other || (this.wanted && this.wanted !== "void") ? "scalar" : only);
    if (kind !== "object" || this.#isMap() || this.#members.size > 0) return kind;
    // Neither the engine nor Parquet has a struct with no fields.
    const first = typeof this.wanted === "object" && this.wanted.type === "struct" ? this.wanted.fields[0] : undefined;
    if (first) this.#member(first.name);
    return first || this.depth === 0 ? "object" : "scalar";
  }

  #isMap(): boolean {
    return typeof this.wanted === "object" && this.wanted.type === "map";
  }

  #innerShape(): JsonShape {
    const { wanted } = this;
    const inner =
      typeof wanted !== "object" || wanted.type === "struct"
        ? undefined
        : wanted.type === "array"
          ? wanted.elementType
          : wanted.valueType;
    this.#inner ??= new JsonShape(inner, this.shared, this.path, this.depth + 1);
    return this.#inner;
  }

  #member(name: string): { name: string; at: number; shape: JsonShape } {
    const spelt = this.#bySpelling.get(name);
    if (spelt) return spelt;
    const known = this.#members.get(nameKey(name));
    this.shared.irregular ||= known !== undefined || name === "" || name.includes("\0");
    if (++this.shared.members > MAX_COLUMNS) {
      throw new AlluviumError(
        "LIMIT_EXCEEDED",
        `The file has more than ${MAX_COLUMNS} different keys. Declare ${this.path[0] ?? "their object"} as a map.`,
      );
    }
    const member = known ?? {
      name,
      at: this.#members.size,
      shape: new JsonShape(fieldFor(this.wanted, name)?.type, this.shared, [...this.path, name], this.depth + 1),
    };
    this.#members.set(nameKey(name), member);
    this.#bySpelling.set(name, member);
    return member;
  }
}
