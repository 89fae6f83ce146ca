/** The text encoding of deletion vectors (ZeroMQ RFC 32). */

const ALPHABET = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";

/** Takes a multiple of four bytes. */
export function encodeZ85(bytes: Buffer): string {
  let text = "";
  for (let at = 0; at < bytes.length; at += 4) {
    const word = bytes.readUInt32BE(at);
    for (let power = 4; power >= 0; power--) text += ALPHABET[Math.floor(word / 85 ** power) % 85];
  }
  return text;
}

export function decodeZ85(text: string): Buffer {
  const bytes = Buffer.alloc((text.length / 5) * 4);
  for (let group = 0; group < text.length / 5; group++) {
    const digits = [...text.slice(group * 5, group * 5 + 5)];
    bytes.writeUInt32BE(
      digits.reduce((word, digit) => word * 85 + ALPHABET.indexOf(digit), 0),
      group * 4,
    );
  }
  return bytes;
}
