import { randomUUID } from "node:crypto";
import { crc32 } from "node:zlib";
import { AlluviumError } from "../../errors.ts";
import type { DeletionVector } from "./actions.ts";
import { encodePath } from "./paths.ts";
import { decodeZ85, encodeZ85 } from "./z85.ts";

/** § Deletion Vector Format. Sizes and checksums are big-endian, and the bitmap little-endian. */

const PORTABLE_MAGIC = 1681511377;
const FILE_FORMAT = 1;
const UUID_LENGTH = 20;
/** Magic number, count of 32-bit bitmaps, and the first one's key. */
const HEADER = 16;

/** Physical row positions, ascending. */
export type Positions = Uint32Array;

/** The vector's file as a log path, or undefined when the vector is inline. */
export function vectorPath({ storageType, pathOrInlineDv: stored }: DeletionVector): string | undefined {
  if (storageType !== "u") return storageType === "p" ? stored : undefined;
  const hex = decodeZ85(stored.slice(-UUID_LENGTH)).toString("hex");
  const folder = stored.slice(0, -UUID_LENGTH);
  const uuid = hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  return encodePath(`${folder && `${folder}/`}deletion_vector_${uuid}.bin`);
}

/** The bytes of a stored vector: its size, its bitmap and its checksum. */
export function vectorRange(vector: DeletionVector): { start: number; end: number } {
  const start = vector.offset ?? 1;
  return { start, end: start + vector.sizeInBytes + 8 };
}

/** `stored` is what lies in the vector's range, and is absent for an inline vector. */
export async function decodeVector(vector: DeletionVector, stored: Uint8Array | undefined): Promise<Positions> {
  const data = stored ? unframe(vector, stored) : decodeZ85(vector.pathOrInlineDv).subarray(0, vector.sizeInBytes);
  if (data.readUInt32LE(0) !== PORTABLE_MAGIC) throw damaged(vector, "its format is unknown");
  const bitmaps = data.readBigUInt64LE(4);
  if (bitmaps === 0n) return new Uint32Array();
  if (bitmaps > 1n || data.readUInt32LE(12) !== 0) {
    throw new AlluviumError("LIMIT_EXCEEDED", "A data file has more than 2^32 rows. Rewrite it as smaller files.");
  }
  const { RoaringBitmap32 } = await import("roaring-wasm");
  const bitmap = RoaringBitmap32.deserialize(data.subarray(HEADER), "portable");
  const positions = bitmap.toUint32Array();
  bitmap.dispose();
  if (positions.length !== vector.cardinality) throw damaged(vector, "its row count differs from the log's");
  return positions;
}

function unframe(vector: DeletionVector, stored: Uint8Array): Buffer {
  const framed = Buffer.from(stored.buffer, stored.byteOffset, stored.length);
  const data = framed.subarray(4, -4);
  if (data.length !== vector.sizeInBytes || framed.readUInt32BE(0) !== data.length)
    throw damaged(vector, "its size is wrong");
  if (framed.readUInt32BE(framed.length - 4) !== crc32(data)) throw damaged(vector, "its checksum is wrong");
  return data;
}

function damaged(vector: DeletionVector, why: string): AlluviumError {
  const name = vectorPath(vector) ?? "in the log";
  return new AlluviumError(
    "CORRUPT_TABLE",
    `The deletion vector ${name} is damaged: ${why}. Restore it from a backup.`,
  );
}

export interface VectorFile {
  readonly key: string;
  readonly bytes: Buffer;
  readonly vectors: readonly DeletionVector[];
}

/** One file that holds a vector for each set of positions, which may be unordered. */
export async function encodeVectors(sets: readonly Iterable<number>[]): Promise<VectorFile> {
  const { RoaringBitmap32 } = await import("roaring-wasm");
  const uuid = randomUUID();
  const pathOrInlineDv = encodeZ85(Buffer.from(uuid.replaceAll("-", ""), "hex"));
  const chunks = [Buffer.of(FILE_FORMAT)];
  let offset = 1;
  const vectors = sets.map((positions): DeletionVector => {
    const bitmap = new RoaringBitmap32(positions);
    bitmap.runOptimize();
    const [body, cardinality] = [bitmap.serialize("portable"), bitmap.size];
    bitmap.dispose();
    const sizeInBytes = HEADER + body.length;
    const framed = Buffer.alloc(sizeInBytes + 8);
    framed.writeUInt32BE(sizeInBytes, 0);
    framed.writeUInt32LE(PORTABLE_MAGIC, 4);
    framed.writeBigUInt64LE(1n, 8);
    framed.set(body, 4 + HEADER);
    framed.writeUInt32BE(crc32(framed.subarray(4, -4)), framed.length - 4);
    chunks.push(framed);
    offset += framed.length;
    return { storageType: "u", pathOrInlineDv, offset: offset - framed.length, sizeInBytes, cardinality };
  });
  return { key: `deletion_vector_${uuid}.bin`, bytes: Buffer.concat(chunks), vectors };
}
