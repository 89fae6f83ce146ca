/** The parts of parquet.thrift that this layer reads and writes. */

import type { Decoded } from "./thrift.ts";
import { HAS_ZSTD } from "./zstd.ts";

export const MAGIC = "PAR1";

/** Each name is at the position of its number. */
export const PHYSICAL_TYPES = ["boolean", "int32", "int64", "int96", "float", "double", "bytes", "fixed"] as const;
export const REPETITIONS = ["required", "optional", "repeated"] as const;

export const CODECS = { uncompressed: 0, snappy: 1, zstd: 6 } as const;
export const LZ4_RAW = 7;

export type PhysicalType = (typeof PHYSICAL_TYPES)[number];
export type Repetition = (typeof REPETITIONS)[number];
export type Codec = keyof typeof CODECS;

/** Those that this process can read and write. */
export const KNOWN_CODECS: readonly Codec[] = ["uncompressed", "snappy", ...(HAS_ZSTD ? (["zstd"] as const) : [])];

export const ENCODING = { plain: 0, plainDictionary: 2, runs: 3, bitPacked: 4, dictionary: 8 } as const;
export const KNOWN_ENCODINGS: ReadonlySet<number> = new Set(Object.values(ENCODING));
export const PAGE_TYPE = { data: 0, dictionary: 2, dataV2: 3 } as const;

const TIME_UNIT = { millis: [1, {}], micros: [2, {}], nanos: [3, {}] } as const;

const TIME = { isAdjustedToUtc: [1, "bool", "required"], unit: [2, TIME_UNIT, "required"] } as const;

const LOGICAL_TYPE = {
  string: [1, {}],
  map: [2, {}],
  list: [3, {}],
  enum: [4, {}],
  decimal: [5, { scale: [1, "i32", "required"], precision: [2, "i32", "required"] }],
  date: [6, {}],
  time: [7, TIME],
  timestamp: [8, TIME],
  integer: [10, { bitWidth: [1, "i8", "required"], isSigned: [2, "bool", "required"] }],
  null: [11, {}],
  json: [12, {}],
  bson: [13, {}],
  uuid: [14, {}],
  float16: [15, {}],
  variant: [16, { version: [1, "i8"] }],
  geometry: [17, {}],
  geography: [18, {}],
} as const;

const SCHEMA_ELEMENT = {
  type: [1, "i32"],
  typeLength: [2, "i32"],
  repetition: [3, "i32"],
  name: [4, "string", "required"],
  childCount: [5, "i32"],
  convertedType: [6, "i32"],
  scale: [7, "i32"],
  precision: [8, "i32"],
  fieldId: [9, "i32"],
  logicalType: [10, LOGICAL_TYPE],
} as const;

const STATISTICS = {
  nullCount: [3, "i64"],
  max: [5, "binary"],
  min: [6, "binary"],
  isMaxExact: [7, "bool"],
  isMinExact: [8, "bool"],
} as const;

const COLUMN_METADATA = {
  type: [1, "i32", "required"],
  encodings: [2, ["i32"], "required"],
  path: [3, ["string"], "required"],
  codec: [4, "i32", "required"],
  valueCount: [5, "i64", "required"],
  uncompressedSize: [6, "i64", "required"],
  compressedSize: [7, "i64", "required"],
  dataPageOffset: [9, "i64", "required"],
  dictionaryPageOffset: [11, "i64"],
  statistics: [12, STATISTICS],
} as const;

const COLUMN_CHUNK = { filePath: [1, "string"], fileOffset: [2, "i64"], metadata: [3, COLUMN_METADATA] } as const;

const ROW_GROUP = {
  columns: [1, [COLUMN_CHUNK], "required"],
  uncompressedSize: [2, "i64", "required"],
  rowCount: [3, "i64", "required"],
  fileOffset: [5, "i64"],
  compressedSize: [6, "i64"],
} as const;

export const FILE_METADATA = {
  version: [1, "i32", "required"],
  schema: [2, [SCHEMA_ELEMENT], "required"],
  rowCount: [3, "i64", "required"],
  rowGroups: [4, [ROW_GROUP], "required"],
  keyValues: [5, [{ key: [1, "string", "required"], value: [2, "string"] }]],
  createdBy: [6, "string"],
  columnOrders: [7, [{ byType: [1, {}] }]],
  encryption: [8, {}],
} as const;

export const PAGE_HEADER = {
  type: [1, "i32", "required"],
  uncompressedSize: [2, "i32", "required"],
  compressedSize: [3, "i32", "required"],
  crc: [4, "i32"],
  data: [
    5,
    {
      valueCount: [1, "i32", "required"],
      encoding: [2, "i32", "required"],
      definitionEncoding: [3, "i32", "required"],
      repetitionEncoding: [4, "i32", "required"],
    },
  ],
  dictionary: [7, { valueCount: [1, "i32", "required"], encoding: [2, "i32", "required"] }],
  dataV2: [
    8,
    {
      valueCount: [1, "i32", "required"],
      nullCount: [2, "i32", "required"],
      rowCount: [3, "i32", "required"],
      encoding: [4, "i32", "required"],
      definitionBytes: [5, "i32", "required"],
      repetitionBytes: [6, "i32", "required"],
      isCompressed: [7, "bool"],
    },
  ],
} as const;

export type SchemaElement = Decoded<typeof SCHEMA_ELEMENT>;
export type Statistics = Decoded<typeof STATISTICS>;
export type ColumnMetadata = Decoded<typeof COLUMN_METADATA>;
export type RowGroupMetadata = Decoded<typeof ROW_GROUP>;
export type PageHeader = Decoded<typeof PAGE_HEADER>;
