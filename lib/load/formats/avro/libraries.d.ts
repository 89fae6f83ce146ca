declare module "snappyjs" {
  const snappy: { compress(bytes: Buffer): Buffer; uncompress(compressed: Buffer, maxLength: number): Buffer };
  export default snappy;
}

declare module "unbzip2-stream" {
  export default function unbzip2(): NodeJS.ReadWriteStream;
}
