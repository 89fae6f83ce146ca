/**
 * Avro's binary encoding of single values. avsc's own decoder believes any count that it reads, so that a damaged array
 * can take all memory. This checks each length against the bytes that are there.
 */

import type { AlluviumError } from "../../../errors.ts";
import { unreadable } from "../../report/rejection.ts";

const LONGEST_VARINT = 10;

export function damagedAvro(why: string, cause?: unknown): AlluviumError {
  return unreadable(`The Avro file is cut short or damaged (${why}). Land it again.`, cause);
}

export class Cursor {
  position = 0;

  constructor(readonly buffer: Buffer) {}

  /** A number where that is exact, since numbers are much faster. */
  long(): number | bigint {
    const start = this.position;
    let zigzag = 0;
    for (let weight = 1, byte = 0x80; byte >= 0x80; weight *= 0x80) {
      if (this.position - start === LONGEST_VARINT) throw damagedAvro("a number is too long");
      byte = this.byte();
      zigzag += (byte & 0x7f) * weight;
    }
    if (zigzag <= Number.MAX_SAFE_INTEGER) return zigzag % 2 === 0 ? zigzag / 2 : -(zigzag + 1) / 2;
    let exact = 0n;
    for (let at = this.position - 1; at >= start; at--)
      exact = (exact << 7n) | BigInt((this.buffer[at] as number) & 0x7f);
    if (exact >> 64n) throw damagedAvro("a number is too long");
    return (exact >> 1n) ^ -(exact & 1n);
  }

  int(): number {
    const value = Number(this.long());
    if (value !== (value | 0)) throw damagedAvro(`${value} is too large for an int`);
    return value;
  }

  /** Passes over some bytes, and gives their offset. */
  skip(length: number): number {
    const start = this.position;
    if (length < 0 || length > this.buffer.length - start) throw damagedAvro("a value runs past the end of its block");
    this.position += length;
    return start;
  }

  bytes(length = Number(this.long())): Buffer {
    return this.buffer.subarray(this.skip(length), this.position);
  }

  byte(): number {
    return this.buffer[this.skip(1)] as number;
  }

  /** Such as one of a union's branches, or of an enum's symbols. */
  choice<Choice>(choices: readonly Choice[], index = Number(this.long())): Choice {
    const choice = choices[index];
    if (choice === undefined) throw damagedAvro("a value is none of those that its schema allows");
    return choice;
  }

  /** How many items of an array or a map come next. 0 ends it. */
  itemCount(): number {
    const count = Number(this.long());
    // After a negative count comes the size in bytes, for readers that skip.
    if (count < 0) this.long();
    return Math.abs(count);
  }
}
