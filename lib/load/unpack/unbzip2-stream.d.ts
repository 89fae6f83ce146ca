declare module "unbzip2-stream/lib/bit_iterator.js" {
  export default function bitIterator(next: () => Uint8Array | undefined): { readonly bytesRead: number };
}

declare module "unbzip2-stream/lib/bzip2.js" {
  const bzip2: {
    /** Gives the stream's block size, in units of 100,000 bytes. */
    header(bits: object): number;
    /** Decodes a block, and gives the stream's checksum so far. At the stream's end it checks that, and gives null. */
    decompress(
      bits: object,
      write: (byte: number) => void,
      work: Int32Array,
      size: number,
      checksum: number,
    ): number | null;
  };
  export default bzip2;
}
