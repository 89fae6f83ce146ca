declare module "snappyjs" {
  const snappy: { compress(bytes: Buffer): Buffer; uncompress(compressed: Buffer, maxLength: number): Buffer };
  export default snappy;
}
