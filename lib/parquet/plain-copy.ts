import { appendFile, copyFile, stat } from "node:fs/promises";
import { localSource, readFooter } from "./file.ts";
import { FILE_METADATA, MAGIC } from "./format.ts";
import { encodeThrift, ThriftReader } from "./thrift.ts";

/** Copies a file under a new footer without the logical types that this layer lacks. A variant then reads as a struct. */
export async function copyWithPlainTypes(path: string, target: string): Promise<void> {
  const source = localSource(path, path, (await stat(path)).size);
  const metadata = new ThriftReader(await readFooter(source)).read(FILE_METADATA);
  const schema = metadata.schema.map(({ logicalType = {}, ...element }) =>
    Object.keys(logicalType).length > 0 ? { ...element, logicalType } : element,
  );
  const footer = encodeThrift(FILE_METADATA, { ...metadata, schema });
  await copyFile(path, target);
  await appendFile(
    target,
    Buffer.concat([footer, new Uint8Array(Uint32Array.of(footer.length).buffer), Buffer.from(MAGIC)]),
  );
}
