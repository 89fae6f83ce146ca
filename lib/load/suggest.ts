import { Engine } from "../delta/engine/engine.ts";
import { sheetsWithData } from "./formats/excel/index.ts";
import { formatNameOf } from "./formats/index.ts";
import { InnerArray } from "./formats/json/inner-array.ts";
import { framingOf } from "./formats/json/records.ts";
import { type PresetName, presetFor } from "./presets/index.ts";
import { resultOrError } from "./report/rejection.ts";
import { openText } from "./unpack/text-file.ts";
import { unpack } from "./unpack/unpack.ts";
import { openZip } from "./unpack/zip.ts";

export interface Suggestion {
  readonly settings: {
    readonly preset?: PresetName;
    readonly json?: { readonly records: string };
    readonly excel?: { readonly sheet: string };
  };
  /** Why, and what else there is to choose. */
  readonly reason: string;
}

/** What a table needs in order to read a sample as people would expect. */
export async function suggestSettings(sample: string): Promise<Suggestion | undefined> {
  await using engine = await Engine.open({});
  const suggestion = await resultOrError(async () => {
    const { path, start } = await unpack(engine, sample);
    const preset = presetFor(start);
    if (preset) return { settings: { preset }, reason: `The sample has the layout of the preset ${preset}.` };
    const format = formatNameOf(sample, start, undefined);
    if (format === "zip") return chooseSheet(path, engine.diskBudget / 2);
    return format === "json" ? findRecords(engine, path) : undefined;
  });
  return suggestion instanceof Error ? undefined : suggestion;
}

async function chooseSheet(path: string, maxBytes: number): Promise<Suggestion | undefined> {
  using archive = await openZip(path, maxBytes);
  if (!archive.entries.some(({ name }) => name === "xl/workbook.xml")) return undefined;
  const [sheet, ...others] = await sheetsWithData(path);
  if (!sheet || others.length === 0) return undefined;
  return {
    settings: { excel: { sheet } },
    reason: `excel.sheet is the first of several. The others are ${others.join(", ")}.`,
  };
}

/** A file that is one document, with an array of objects in it, is most likely a page of some API's answer. */
async function findRecords(engine: Engine, path: string): Promise<Suggestion | undefined> {
  const text = await openText(engine, path);
  const finder = new InnerArray();
  for await (const chunk of text.chunks()) {
    finder.push(chunk);
    if (finder.documents > 1 || framingOf(text.head, false) === "array") return undefined;
  }
  const [records, ...others] = finder.arraysOfObjects;
  if (!records) return undefined;
  const rest = others.length > 0 ? ` It also has ${others.join(", ")}.` : "";
  return {
    settings: { json: { records } },
    reason: `The sample is one document, with rows at ${records}.${rest} Remove json.records to load each document as one row.`,
  };
}
