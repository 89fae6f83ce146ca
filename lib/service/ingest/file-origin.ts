import type { LandedFile } from "../../load/load-files.ts";
import type { LoadSettings } from "../../load/terms.ts";
import { nameOf, partsOf } from "../landing/routing.ts";
import type { BatchFile, Manifest } from "./batch-documents.ts";

/** What the loader is told of a file besides its bytes. `source` are the patterns that it is read under. */
export function originOf(
  source: LoadSettings["source"],
  file: BatchFile,
  manifest?: Manifest,
): Omit<LandedFile, "path"> {
  const { id, rank, key, readings, setAside, waived, passed } = file;
  const replaces = manifest && "replaces" in manifest ? manifest.replaces?.[id] : undefined;
  const detected = readings ? file.detected : undefined;
  return {
    id,
    rank,
    replaces,
    readings,
    setAside,
    waived,
    passed,
    detected,
    redacted: file.discarded && (file.discarded.redaction ?? {}),
    key: nameOf(file),
    parts: partsOf({ source }, key),
    takenAt: (manifest?.delivery ?? file).landedAt,
  };
}
