import { isLosslessNumber, stringify } from "lossless-json";
import type { VNode } from "preact";
import { counted } from "../format.ts";

const SHORT_TEXT = 120;
/** Spaces that would not be noticed, and characters with no shape. */
const HARD_TO_SEE =
  /(^ +| +$| {2,}|(?! )[\p{Cc}\p{Zs}\p{Zl}\p{Zp}\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff])/u;
const SIGNS: Readonly<Record<string, string>> = { "\n": "↵", "\r": "␍", "\t": "→" };

/** One cell's value. Different values never look alike, and copying gives the value itself. */
export function Value({ value }: { value: unknown }): VNode {
  if (value === null || value === undefined) return <span class="absent">null</span>;
  if (value === "") return <span class="absent">empty</span>;
  const text = typeof value === "string" ? value : (stringify(value) as string);
  if (text.length <= SHORT_TEXT) return <ExactText text={text} isNumber={isLosslessNumber(value)} />;
  const characters = [...text];
  return (
    <details class="long">
      <summary>
        <ExactText text={characters.slice(0, SHORT_TEXT / 2).join("")} />
        <span class="faint">… {counted(characters.length, "character")}</span>
      </summary>
      <ExactText text={text} />
    </details>
  );
}

function ExactText({ text, isNumber }: { text: string; isNumber?: boolean }): VNode {
  const parts = text.split(HARD_TO_SEE).map((part, at) => {
    if (at % 2 === 0) return part;
    const code = `U+${part.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
    return part.startsWith(" ") ? (
      <span class="spaces">{part}</span>
    ) : (
      <span data-sign={SIGNS[part] ?? code}>{part}</span>
    );
  });
  return <bdi class={isNumber ? "value number" : "value"}>{parts}</bdi>;
}
