import type { ComponentChildren, VNode } from "preact";
import type { RowSet } from "../api.ts";
import { number } from "../format.ts";
import type { Pages } from "../live.ts";
import { Value } from "./value.tsx";

interface GridProps {
  readonly label: string;
  readonly headings: readonly ComponentChildren[];
  readonly children: ComponentChildren;
  /** On a narrow screen each row becomes a card, so that nothing in it is off the screen. */
  readonly stacks?: boolean;
}

/** A table that scrolls by itself, under headings that stay in view. */
export function Grid({ label, headings, children, stacks }: GridProps): VNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a region that scrolls must take the keyboard
    <section class={stacks ? "grid stacks" : "grid"} aria-label={label} tabIndex={0}>
      <table>
        <thead>
          <tr>
            {headings.map((heading) => (
              <th scope="col">{heading}</th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </section>
  );
}

export function RowGrid({ label, columns, rows }: RowSet & { label: string }): VNode {
  const headings = columns.map(({ name, type }) => (
    <>
      <Value value={name} /> <small title={type}>{type}</small>
    </>
  ));
  return (
    <Grid label={label} headings={headings}>
      {rows.map((row) => (
        <tr>
          {columns.map(({ name }) => (
            <td>
              <Value value={row[name]} />
            </td>
          ))}
        </tr>
      ))}
    </Grid>
  );
}

/** The buttons stay focusable at either end, so that the keyboard keeps its place. */
export function Pager({ pages, noun, total }: { pages: Pages<unknown>; noun: string; total?: number }): VNode {
  const { offset, count, previous, next, isCurrent } = pages;
  const end = total ?? (next || !isCurrent ? undefined : offset + count);
  const range = `${number(offset + 1)} to ${number(offset + count)}${end === undefined ? ", and more" : ` of ${number(end)}`}`;
  const none = next ? `No ${noun} on this page. There are more to look through.` : `No ${noun}.`;
  return (
    <div class="bar">
      <button type="button" aria-disabled={!previous} onClick={previous}>
        Previous
      </button>
      <button type="button" aria-disabled={!next} onClick={next}>
        Next
      </button>
      <output class="faint">{!isCurrent ? "Loading…" : count > 0 ? `Showing ${noun} ${range}` : none}</output>
    </div>
  );
}
